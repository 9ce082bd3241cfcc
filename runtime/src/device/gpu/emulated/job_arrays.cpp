#include "runtime/src/device/gpu/emulated/job_arrays.hpp"

#include <algorithm>
#include <variant>

namespace graft::emulated {
namespace {

/// Indices are structure, which is uploaded before the call returns, so they can be read here.
class Resolver {
 public:
  explicit Resolver(Memory& memory) : memory_(&memory) {}

  void operator()(gpu::Sum& job) const {
    const std::int64_t sources = pattern(job.edges, job.out.width);
    rows(job.in, sources);
    rows(job.out, job.edges.rows);
    rows(job.base, std::min<std::int64_t>(job.base.rows, job.edges.rows));
    const std::int64_t edges =
        job.edge_of_entry == nullptr ? job.edges.entries : indices(job.edge_of_entry, job.edges.entries);
    if (job.weights.data != nullptr) rows(job.weights, edges);
    optional(job.source_scale, sources);
    optional(job.target_scale, job.edges.rows);
  }

  void operator()(gpu::Maximum& job) const {
    rows(job.in, pattern(job.edges, job.out.width));
    rows(job.out, job.edges.rows);
  }

  void operator()(gpu::TieCounts& job) const {
    rows(job.in, pattern(job.edges, job.out.width));
    each(job.edges.rows, job.out, job.most);
  }

  void operator()(gpu::TieGradient& job) const {
    each(pattern(job.edges, job.out.width), job.most, job.shares);
    each(job.edges.rows, job.in, job.out);
  }

  void operator()(gpu::WithTarget& job) const {
    rows(job.targets, indices(job.target_of_edge, job.out.rows));
    each(job.out.rows, job.in, job.out);
    if (job.kind == gpu::WithTarget::kSoftmaxSlope) rows(job.factor, job.out.rows);
  }

  void operator()(gpu::Dots& job) const {
    rows(job.sources, indices(job.source_of_edge, job.out.rows));
    rows(job.targets, indices(job.target_of_edge, job.out.rows));
    rows(job.out, job.out.rows);
  }

  void operator()(gpu::GatherRows& job) const {
    rows(job.in, indices(job.rows, job.out.rows));
    rows(job.out, job.out.rows);
  }

  void operator()(gpu::Activate& job) const {
    optional(job.bias, job.out.width);
    if (job.drop.probability > 0) array(job.drop.ids, job.out.rows);
    each(job.out.rows, job.in, job.out);
  }

  void operator()(gpu::MarkPositive& job) const { each(job.out.rows, job.in, job.out); }
  void operator()(gpu::ReluGradient& job) const { each(job.out.rows, job.passed, job.in, job.out); }

  void operator()(gpu::DropSparse& job) const {
    const std::int64_t vertices = indices(job.row_of_entry, job.out.rows);
    if (job.drop.probability > 0) array(job.drop.ids, vertices);
    array(job.column_of_entry, job.out.rows);
    each(job.out.rows, job.in, job.out);
  }

  void operator()(gpu::RowLosses& job) const {
    array(job.splits, job.out.rows);
    optional(job.class_weights, job.scores.width);
    each(job.out.rows, job.scores, job.labels, job.gradient, job.out);
  }

  void operator()(gpu::RowVerdicts& job) const {
    array(job.splits, job.out.rows);
    each(job.out.rows, job.scores, job.labels, job.out);
  }

  void operator()(gpu::SliceCounts& job) const {
    (*this)(job.rows);
    rows(job.out, job.out.rows);
  }

  void operator()(gpu::AdamStep& job) const { each(job.out.rows, job.gradient, job.mean, job.square, job.out); }

  void operator()(gpu::UniformDraws& job) const {
    array(job.ids, job.out.rows / job.width);
    optional(job.targets, job.out.rows / job.width);
    rows(job.out, job.out.rows);
  }

 private:
  template <class T>
  void array(T*& values, std::int64_t count) const {
    values = reinterpret_cast<T*>(memory_->resolve(values, count * sizeof(T), "a kernel"));
  }

  template <class T>
  void optional(T*& values, std::int64_t count) const {
    if (values != nullptr) array(values, count);
  }

  template <class T>
  void rows(MatrixView<T>& matrix, std::int64_t count) const {
    array(matrix.data, count * matrix.width);
  }

  void each(std::int64_t count, auto&... matrices) const { (rows(matrices, count), ...); }

  /// Returns how many rows they reach.
  std::int64_t indices(const Index*& values, std::int64_t count) const {
    array(values, count);
    return count == 0 ? 0 : std::int64_t{*std::max_element(values, values + count)} + 1;
  }

  std::int64_t pattern(gpu::Pattern& edges, std::int64_t width) const {
    array(edges.offsets, edges.rows + 1);
    array(edges.pieces, edges.piece_count);
    array(edges.hubs, edges.hub_count);
    array(edges.partials, edges.piece_count * width);
    return indices(edges.columns, edges.offsets[edges.rows]);
  }

  Memory* memory_;
};

}  // namespace

gpu::Job resolve_arrays(gpu::Job job, Memory& memory) {
  std::visit(Resolver(memory), job);
  return job;
}

}  // namespace graft::emulated
