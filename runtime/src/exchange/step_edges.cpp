#include "runtime/src/exchange/step_edges.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/src/util/hash.hpp"

namespace graft {
namespace {

EdgeIndex index_parts(const Step& merge) {
  Csr parts;
  for (Index target = 0; target < merge.targets; ++target) {
    parts.columns.push_back(target);
    for (const Index ghost : merge.block.ghost[target]) parts.columns.push_back(merge.inputs + ghost);
    parts.end_row();
  }
  return {std::move(parts), merge.inputs + count_of(merge.exchange.ghosts)};
}

}  // namespace

const Csr& StepEdges::targets_of_edge() const {
  if (targets_of_edge_.rows() != size()) targets_of_edge_ = transpose(index.edges_of_target, size());
  return targets_of_edge_;
}

StepEdges::StepEdges(const PreparedStep& prepared, std::span<const GlobalId> input_ids, int relation)
    : rows(prepared.step(), input_ids, relation),
      merge(prepared.step().splits_targets
                ? std::make_shared<PreparedStep>(merge_step(prepared.step(), rows), prepared.chunk_bytes())
                : nullptr),
      weights(std::exchange(rows.sources.weights, {})),
      index(std::exchange(rows.sources, {}), prepared.step().inputs + count_of(rows.ghosts)),
      is_sampled(prepared.multiplicities().has_value()) {
  const Step& step = prepared.step();
  if (!step.exchange.stages.empty() && relation == kAllRelations)
    fetch = std::make_shared<PreparedStep>(fetch_step(step), prepared.chunk_bytes());
  if (merge) parts = index_parts(merge->step());

  keys.reserve(size());
  for (Index row = 0; row < count_of(rows.targets); ++row) {
    const std::uint64_t target_key = mix(rows.relations[row] + 1, to_integer(rows.targets[row]));
    for (const Index source : index.sources_of_target[row]) {
      keys.push_back(static_cast<GlobalId>(mix(target_key, to_integer(rows.id_of(source, input_ids)))));
      if (const std::optional<Multiplicities>& sample = prepared.multiplicities()) {
        const bool is_added_loop = step.loops == SelfLoops::add && row < rows.own_rows && source == row;
        multiplicities.push_back(
            is_added_loop ? 1 : (row < rows.own_rows ? sample->of_block : sample->of_outgoing)[rows.origins[row]]);
      }
    }
    const Index edges = index.edges_of_target.degree(row);
    if (merge) floors.push_back(edges == 0 ? -std::numeric_limits<float>::infinity() : 0);
    if (row >= rows.own_rows) continue;
    const bool has_others = (merge || is_sampled) && rows.origins[row] >= 0;
    degrees.push_back(static_cast<float>(has_others ? step.degrees.counts[rows.origins[row]] : edges));
  }
}

}  // namespace graft
