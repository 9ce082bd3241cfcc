#include "runtime/src/exchange/step_edges.hpp"

#include "core/src/util/hash.hpp"
#include "core/src/util/invariant.hpp"

namespace graft {
namespace {

Csr join_sources(const Step& step, int relation) {
  Csr edges;
  const auto add_row = [&](Index row) {
    for (const Index input : step.block.local[row]) edges.columns.push_back(input);
    for (const Index ghost : step.block.ghost[row]) edges.columns.push_back(step.inputs + ghost);
    edges.end_row();
  };
  if (relation == StepEdges::kAllRelations) {
    edges.columns.reserve(step.block.local.entries() + step.block.ghost.entries());
    for (Index row = 0; row < step.block.local.rows(); ++row) add_row(row);
    return edges;
  }

  for (auto bundle = static_cast<Index>(step.bundles.offsets[relation]); const Index target : step.bundles[relation]) {
    while (edges.rows() < target) edges.end_row();
    add_row(bundle++);
  }
  while (edges.rows() < step.targets) edges.end_row();
  return edges;
}

/// By row of the edges: a hash of its target, and of its relation if it has one.
std::vector<std::uint64_t> keys_of_rows(const Step& step, std::span<const GlobalId> input_ids, int relation) {
  std::vector<std::uint64_t> keys;
  if (step.is_by_relation() && relation == StepEdges::kAllRelations) {
    for (Index each = 0; each < step.bundles.rows(); ++each) {
      for (const Index target : step.bundles[each]) keys.push_back(mix(each + 1, to_integer(input_ids[target])));
    }
  } else {
    for (const GlobalId target : input_ids.first(step.targets)) keys.push_back(mix(relation + 1, to_integer(target)));
  }
  return keys;
}

}  // namespace

Step fetch_step(const Step& step) {
  Step fetch{.inputs = step.inputs,
             .targets = step.inputs + count_of(step.exchange.ghosts),
             .exchange = step.exchange,
             .kind = step.kind};
  for (Index source = 0; source < fetch.targets; ++source) {
    if (source < step.inputs) {
      fetch.block.local.columns.push_back(source);
    } else {
      fetch.block.ghost.columns.push_back(source - step.inputs);
    }
    fetch.block.local.end_row();
    fetch.block.ghost.end_row();
  }
  return fetch;
}

const Csr& StepEdges::targets_of_edge() const {
  if (targets_of_edge_.rows() != size()) targets_of_edge_ = transpose(index.edges_of_target, size());
  return targets_of_edge_;
}

StepEdges::StepEdges(const PreparedStep& prepared, std::span<const GlobalId> input_ids, int relation)
    : index(join_sources(prepared.step(), relation),
            prepared.step().inputs + count_of(prepared.step().exchange.ghosts)) {
  const Step& step = prepared.step();
  assert_invariant(std::ranges::count(step.exchange.ghosts, kPartialSum) == 0, "a step on edges has no partial sums");
  if (!step.exchange.stages.empty() && relation == kAllRelations)
    fetch = std::make_shared<PreparedStep>(fetch_step(step), prepared.chunk_bytes());
  keys.reserve(size());
  const std::vector<std::uint64_t> target_keys = keys_of_rows(step, input_ids, relation);
  for (Index target = 0; target < count_of(target_keys); ++target) {
    divisors.push_back(static_cast<float>(std::max(1, index.edges_of_target.degree(target))));
    for (const Index source : index.sources_of_target[target]) {
      const GlobalId id = source < step.inputs ? input_ids[source] : step.exchange.ghosts[source - step.inputs];
      keys.push_back(static_cast<GlobalId>(mix(target_keys[target], to_integer(id))));
    }
    for (const Csr* part : {&step.block.local, &step.block.ghost}) {
      if (!part->weights.empty())
        weights.insert(weights.end(), part->weights.begin() + part->offsets[target],
                       part->weights.begin() + part->offsets[target + 1]);
    }
  }
}

}  // namespace graft
