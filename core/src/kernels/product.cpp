#include "core/src/kernels/product.hpp"

#include <omp.h>

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "core/src/kernels/tile.hpp"
#include "core/src/util/invariant.hpp"

namespace graft {
namespace {

constexpr std::int64_t kTileRows = 96;

/// Some consecutive members of a RowSet.
struct Tile {
  RowSet set;
  std::int64_t first;
  std::int64_t rows;

  Tile(RowSet all, std::int64_t index)
      : set(all), first(index * kTileRows), rows(std::min(kTileRows, all.count - first)) {}
  std::int64_t operator[](std::int64_t i) const { return set[first + i]; }
};

std::int64_t count_tiles(RowSet rows) { return (rows.count + kTileRows - 1) / kTileRows; }
int count_workers(RowSet rows) {
  return static_cast<int>(std::min<std::int64_t>(count_tiles(rows), omp_get_max_threads()));
}

/// The rows of an operand that is not sparse, one tile at a time.
class TileRows {
 public:
  explicit TileRows(const Operand& in)
      : in_(&in), sums_(in.sums.empty() ? nullptr : make_buffer<float>(kTileRows * in.dense.width)) {}

  void go_to(const Tile& tile) {
    tile_ = &tile;
    for (bool adds = false; Aggregation job : in_->sums) {
      job.out = {sums_.get(), tile.rows, in_->dense.width};
      job.base = std::exchange(adds, true) ? job.out : Matrix();
      job.first_row = static_cast<Index>(tile.first);
      aggregate_rows(job, job.first_row, static_cast<Index>(tile.first + tile.rows));
    }
  }

  const float* operator[](std::int64_t i) const {
    return sums_ ? sums_.get() + (i * in_->dense.width) : in_->dense.row((*tile_)[i]);
  }

  void copy_to(const Scratch& to) const {
    for (std::int64_t i = 0; i < tile_->rows; ++i) std::copy_n((*this)[i], in_->dense.width, to.row(i));
  }

 private:
  const Operand* in_;
  const Tile* tile_ = nullptr;
  Buffer<float> sums_;
};

class ForwardWorker {
 public:
  ForwardWorker(std::span<const ForwardTerm> terms, std::int64_t width) : terms_(terms), sum_(kTileRows, width) {
    for (const ForwardTerm& term : terms) {
      rows_.emplace_back(term.in);
      inputs_.emplace_back(term.in.is_sparse() ? 0 : kTileRows, term.in.dense.width);
    }
  }

  void run(const Tile& tile, const Epilogue& epilogue, Matrix out) {
    for (std::size_t t = 0; t < terms_.size(); ++t) {
      const ForwardTerm& term = terms_[t];
      if (term.in.is_sparse()) {
        if (t == 0) std::fill(sum_.row(0), sum_.row(tile.rows), 0.0F);
        for (std::int64_t i = 0; i < tile.rows; ++i) {
          add_sparse_row_product(term.in.sparse, static_cast<Index>(tile[i]), *term.weight, sum_.row(i));
        }
      } else {
        rows_[t].go_to(tile);
        rows_[t].copy_to(inputs_[t]);
        view_rows(inputs_[t], tile.rows, left_);
        multiply_tile(left_, *term.weight, sum_, t > 0);
      }
    }
    for (std::int64_t i = 0; i < tile.rows; ++i)
      activate_row(epilogue, tile[i], sum_.row(i), out.row(tile[i]), out.width);
  }

 private:
  std::span<const ForwardTerm> terms_;
  std::vector<TileRows> rows_;
  std::vector<Scratch> inputs_;
  Scratch sum_;
  LeftTile left_;
};

/// One thread's part of a backward pass, with its own sums for the weights and the bias.
class BackwardWorker {
 public:
  BackwardWorker(std::span<const BackwardTerm> terms, const OutputGradient& from)
      : from_(&from), gradient_(kTileRows, from.columns().count), bias_sum_(1, from.columns().count) {
    const std::int64_t out_width = from.columns().count;
    for (const BackwardTerm& term : terms) {
      const std::int64_t in_width = term.in.dense.width;
      // The side that has the zeros goes on the left, where they are skipped.
      State state{
          .term = &term, .rows = TileRows(term.in), .transposed = term.in.is_sparse() || !from.epilogue.makes_zeros()};
      if (!term.in.is_sparse()) state.tile = Scratch(kTileRows, in_width);
      if (term.weight_gradient.data != nullptr) {
        state.weight_sum = state.transposed ? Scratch(in_width, out_width) : Scratch(out_width, in_width);
        state.right = PackedMatrix(kTileRows, state.weight_sum.width());
      }
      states_.push_back(std::move(state));
    }
  }

  void run(const Tile& tile) {
    for (std::int64_t i = 0; i < tile.rows; ++i) {
      activate_backward_row(from_->epilogue, tile[i], from_->columns(), from_->gradient, from_->passed,
                            gradient_.row(i));
    }
    if (from_->bias_gradient != nullptr) add_rows(gradient_, tile.rows, bias_sum_);
    // All reading comes first, because an input's gradient may overwrite an input.
    columns_viewed_ = false;
    for (State& state : states_) {
      if (state.term->weight_gradient.data != nullptr) add_weight_gradient(state, tile);
    }
    bool rows_viewed = false;
    for (const State& state : states_) {
      const Matrix& out = state.term->in_gradient;
      if (out.data == nullptr) continue;
      if (!std::exchange(rows_viewed, true)) view_rows(gradient_, tile.rows, left_);
      multiply_tile(left_, *state.term->weight, state.tile, false);
      for (std::int64_t i = 0; i < tile.rows; ++i) {
        float* row = out.row(tile[i]);
        activate_row({.bias = tile[i] < state.term->rows_to_add_to ? row : nullptr}, 0, state.tile.row(i), row,
                     out.width);
      }
    }
  }

  void add_sums_to_results() const {
    if (float* bias = from_->bias_gradient)
      std::transform(bias, bias + gradient_.width(), bias_sum_.row(0), bias, std::plus());
    for (const State& state : states_) {
      const Matrix& result = state.term->weight_gradient;
      for (std::int64_t out = 0; out < result.rows; ++out) {
        for (std::int64_t in = 0; in < result.width; ++in) {
          result.row(out)[in] += state.transposed ? state.weight_sum.row(in)[out] : state.weight_sum.row(out)[in];
        }
      }
    }
  }

 private:
  struct State {
    const BackwardTerm* term = nullptr;
    TileRows rows;
    bool transposed = false;  // weight_sum is [in, out]
    Scratch tile;
    Scratch weight_sum;
    PackedMatrix right;
  };

  void add_weight_gradient(State& state, const Tile& tile) {
    const Operand& in = state.term->in;
    state.rows.go_to(tile);
    if (in.is_sparse()) {
      for (std::int64_t i = 0; i < tile.rows; ++i) {
        add_sparse_outer_product(in.sparse, static_cast<Index>(tile[i]), gradient_.row(i), state.weight_sum);
      }
    } else if (state.transposed) {
      state.rows.copy_to(state.tile);
      view_columns(state.tile, tile.rows, left_);
      for (std::int64_t i = 0; i < tile.rows; ++i) state.right.set_row(i, gradient_.row(i));
      multiply_tile(left_, state.right, state.weight_sum, true);
    } else {
      if (!std::exchange(columns_viewed_, true)) view_columns(gradient_, tile.rows, left_);
      for (std::int64_t i = 0; i < tile.rows; ++i) state.right.set_row(i, state.rows[i]);
      multiply_tile(left_, state.right, state.weight_sum, true);
    }
  }

  const OutputGradient* from_;
  std::vector<State> states_;
  Scratch gradient_;
  Scratch bias_sum_;
  LeftTile left_;
  bool columns_viewed_ = false;
};

}  // namespace

void multiply(std::span<const ForwardTerm> terms, const Epilogue& epilogue, RowSet rows, Matrix out) {
  std::vector<ForwardWorker> workers;
  for (int i = count_workers(rows); i > 0; --i) workers.emplace_back(terms, out.width);
  if (workers.empty()) return;
#pragma omp parallel for schedule(dynamic, 2) num_threads(static_cast<int>(workers.size()))
  for (std::int64_t index = 0; index < count_tiles(rows); ++index) {
    workers[omp_get_thread_num()].run({rows, index}, epilogue, out);
  }
}

void multiply_backward(std::span<const BackwardTerm> terms, const OutputGradient& from, RowSet rows) {
  const auto has_input_gradient = [](const BackwardTerm& term) { return term.in_gradient.data != nullptr; };
  assert_invariant(!from.band || std::ranges::none_of(terms, has_input_gradient), "a band gives no input's gradient");

  const int count = count_workers(rows);
  std::vector<BackwardWorker> workers;
  workers.reserve(count);
  for (int i = 0; i < count; ++i) workers.emplace_back(terms, from);
  // A fixed share of the tiles for each worker, and a fixed order of adding them up, make the sums repeatable.
#pragma omp parallel for schedule(static, 1) if (count > 1)
  for (int worker = 0; worker < count; ++worker) {
    for (std::int64_t index = worker; index < count_tiles(rows); index += count) workers[worker].run({rows, index});
  }
  for (const BackwardWorker& worker : workers) worker.add_sums_to_results();
}

}  // namespace graft
