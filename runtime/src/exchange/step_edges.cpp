#include "runtime/src/exchange/step_edges.hpp"

#include "core/src/util/hash.hpp"
#include "core/src/util/invariant.hpp"

namespace graft {
namespace {

Csr join_sources(const Step& step) {
  Csr edges;
  edges.columns.reserve(step.block.local.entries() + step.block.ghost.entries());
  for (Index target = 0; target < step.targets; ++target) {
    for (const Index input : step.block.local[target]) edges.columns.push_back(input);
    for (const Index ghost : step.block.ghost[target]) edges.columns.push_back(step.inputs + ghost);
    edges.end_row();
  }
  return edges;
}

}  // namespace

Step fetch_step(const Step& step) {
  Step fetch{.inputs = step.inputs, .targets = step.inputs + count_of(step.exchange.ghosts), .exchange = step.exchange};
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

StepEdges::StepEdges(const PreparedStep& prepared, std::span<const GlobalId> input_ids)
    : index(join_sources(prepared.step()), prepared.step().inputs + count_of(prepared.step().exchange.ghosts)) {
  const Step& step = prepared.step();
  assert_invariant(std::ranges::count(step.exchange.ghosts, kPartialSum) == 0, "a step on edges has no partial sums");
  if (!step.exchange.stages.empty()) fetch = std::make_shared<PreparedStep>(fetch_step(step), prepared.chunk_bytes());
  keys.reserve(size());
  for (Index target = 0; target < step.targets; ++target) {
    divisors.push_back(static_cast<float>(std::max(1, index.edges_of_target.degree(target))));
    const std::uint64_t target_key = mix(0, to_integer(input_ids[target]));
    for (const Index source : index.sources_of_target[target]) {
      const GlobalId id = source < step.inputs ? input_ids[source] : step.exchange.ghosts[source - step.inputs];
      keys.push_back(static_cast<GlobalId>(mix(target_key, to_integer(id))));
    }
    for (const Csr* part : {&step.block.local, &step.block.ghost}) {
      if (!part->weights.empty())
        weights.insert(weights.end(), part->weights.begin() + part->offsets[target],
                       part->weights.begin() + part->offsets[target + 1]);
    }
  }
}

}  // namespace graft
