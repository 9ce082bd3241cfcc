#include "partition/src/plan/compact_shard.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/src/util/parallel.hpp"
#include "partition/src/plan/vertex_map.hpp"

namespace graft {
namespace {

constexpr std::int64_t kLeastParallelEntries = 100'000;

class Expander {
 public:
  explicit Expander(const CompactShard& compact)
      : compact_(&compact), number_count_(1 + std::ranges::max(compact.numbers)) {
    for (Index row = 0; row < compact.edges.rows(); ++row) {
      if (compact.edges.degree(row) > 0) number_count_ = std::max(number_count_, compact.edges[row].back() + 1);
    }
  }

  void complete_block(std::span<const LocalRow> rows, Step& step) const {
    VertexMap<Index> plainly_local(number_count_);
    std::int64_t most = step.block.local.entries();
    for (Index input = 0; input < step.inputs; ++input) {
      if (input < step.targets) most += 1 + compact_->edges.degree(rows[input]);
      if (input < step.targets || compact_->rest.owned[rows[input]] != 0)
        plainly_local.set(compact_->numbers[rows[input]], input);
    }

    Csr local;
    local.offsets.reserve(step.block.local.offsets.size());
    reserve_large(local.columns, most);
    for (Index target = 0; target < step.targets; ++target) {
      if (gains_loop(rows[target], step.loops)) local.columns.push_back(target);
      for (const Index source : compact_->edges[rows[target]]) {
        if (const Index input = plainly_local[source]; input != VertexMap<Index>::kAbsent)
          local.columns.push_back(input);
      }
      std::ranges::copy(step.block.local[target], std::back_inserter(local.columns));
      local.end_row();
    }
    step.block.local = std::move(local);
  }

  void complete(PrecomputedAggregation& precomputed) const {
    std::vector<Index> order(precomputed.sources.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index source) { return precomputed.sources[source]; });
    const std::vector<GlobalId> sources = precomputed.sources;
    const std::vector<Index> degrees = precomputed.source_degrees.counts;
    VertexMap<Index> position(number_count_);
    for (Index at = 0; const Index source : order) {
      precomputed.sources[at] = sources[source];
      precomputed.source_degrees.counts[at] = degrees[source];
      position.set(compact_->source_numbers[source], at++);
    }

    precomputed.targets = build_csr(count_of(order), [&](const auto& emit) {
      for (Index target = 0; target < compact_->edges.rows(); ++target) {
        if (gains_loop(target, compact_->precomputed_loops)) emit(position[compact_->numbers[target]], target);
        for (const Index source : compact_->edges[target]) emit(position[source], target);
      }
    });
  }

 private:
  bool gains_loop(Index row, SelfLoops loops) const {
    return loops == SelfLoops::add && compact_->edges.find(row, compact_->numbers[row]) < 0;
  }

  const CompactShard* compact_;
  Index number_count_;
};

}  // namespace

Shard expand(CompactShard compact) {
  Shard& shard = compact.rest;
  if (compact.numbers.empty()) return std::move(shard);

  const Expander expander(compact);
  std::vector<std::function<void()>> parts;
  if (!shard.precomputed.degrees.counts.empty()) parts.emplace_back([&] { expander.complete(shard.precomputed); });
  for (Schedule& schedule : shard.schedules) {
    for (Step& step : schedule.steps) {
      if (!step.precomputed && step.is_plain_hop())
        parts.emplace_back([&] { expander.complete_block(schedule.rows, step); });
    }
  }
  for_each_in_parallel(std::ssize(parts), compact.edges.entries() > kLeastParallelEntries,
                       [&](std::int64_t part) { parts[part](); });
  return std::move(shard);
}

}  // namespace graft
