#include "partition/src/plan/compact_shard.hpp"

#include <algorithm>
#include <functional>

#include "core/src/graph/marks.hpp"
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

  void complete(PrecomputedAggregation& precomputed, bool reads_held) const {
    constexpr Index kAbsent = VertexMap<Index>::kAbsent;
    VertexMap<Index> held_row(number_count_);
    // Not the replicas, or the order of the sums would depend on which schedules were planned.
    for (Index row = 0; reads_held && row < count_of(compact_->numbers); ++row) {
      if (compact_->rest.owned[row] != 0) held_row.set(compact_->numbers[row], row);
    }
    std::vector<Index> order;
    for (Index source = 0; source < count_of(precomputed.sources); ++source) {
      if (held_row[compact_->source_numbers[source]] == kAbsent) order.push_back(source);
    }
    std::ranges::sort(order, {}, [&](Index source) { return precomputed.sources[source]; });
    precomputed.sources = pick(precomputed.sources, order);
    precomputed.source_degrees.counts = pick(precomputed.source_degrees.counts, order);
    VertexMap<Index> position(number_count_);
    for (Index at = 0; const Index source : order) position.set(compact_->source_numbers[source], at++);

    const auto for_sources_in = [&](const VertexMap<Index>& places, Index target, const auto& visit) {
      if (const Index own = places[compact_->numbers[target]];
          own != kAbsent && gains_loop(target, compact_->precomputed_loops))
        visit(own);
      for (const Index source : compact_->edges[target]) {
        if (const Index place = places[source]; place != kAbsent) visit(place);
      }
    };
    const Index targets = compact_->edges.rows();
    precomputed.targets = build_csr(count_of(order), [&](const auto& emit) {
      for (Index target = 0; !order.empty() && target < targets; ++target)
        for_sources_in(position, target, [&](Index source) { emit(source, target); });
    });
    if (!reads_held) return;
    reserve_large(precomputed.held.columns, compact_->edges.entries() + targets - precomputed.targets.entries());
    for (Index target = 0; target < targets; ++target) {
      for_sources_in(held_row, target, [&](Index row) { precomputed.held.columns.push_back(row); });
      precomputed.held.end_row();
    }
  }

 private:
  bool gains_loop(Index row, SelfLoops loops) const {
    return loops == SelfLoops::add && compact_->edges.find(row, compact_->numbers[row]) < 0;
  }

  const CompactShard* compact_;
  Index number_count_;
};

}  // namespace

void expand_precomputed(CompactShard& compact, bool reads_held) {
  if (compact.source_numbers.empty()) return;
  Expander(compact).complete(compact.rest.precomputed, reads_held);
  compact.source_numbers = {};
}

Shard expand(CompactShard compact) {
  Shard& shard = compact.rest;
  if (compact.numbers.empty()) return std::move(shard);

  expand_precomputed(compact, false);
  const Expander expander(compact);
  std::vector<std::function<void()>> parts;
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
