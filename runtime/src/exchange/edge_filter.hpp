#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "core/src/graph/sampling.hpp"
#include "core/src/util/archive.hpp"
#include "runtime/src/exchange/prepared_step.hpp"
#include "runtime/src/exchange/time/dated_step.hpp"

namespace graft {

/// An edge of the graph that a pass takes for absent, in the degrees too. A typed graph has it once for each of its
/// relations, and once under kAllRelations, for the steps that do not tell those apart.
struct HiddenEdge {
  Index target = 0;
  Index relation = kAllRelations;
  Index source = 0;
  float weight = 1;

  auto operator<=>(const HiddenEdge&) const = default;
};

void fields(auto& archive, MaybeConst<HiddenEdge> auto& self) {
  archive(self.target, self.relation, self.source, self.weight);
}

/// The rows of a DegreeTable for these vertices, if the graph had only these edges.
std::vector<float> degrees_among(std::span<const HiddenEdge> edges, std::span<const GlobalId> vertices);

/// Which edges a pass runs along. It is the same on all ranks.
struct EdgeFilter {
  std::vector<std::int64_t> fanouts;  // from the outputs inward
  std::uint64_t seed = 0;
  std::vector<HiddenEdge> hidden;  // sorted, each once, and no loop among them
  double moment = 0;               // of a dated graph, which has no hidden edges: it keeps those that are no later

  std::span<const HiddenEdge> hidden_into(GlobalId target, Index relation) const;
};

/// What a row of a Gather adds up.
struct SummedEdges {
  GlobalId target = kNoVertex;  // if its terms are no edges, and so all stay
  Index relation = kAllRelations;
  Index degree = 0;  // in the whole graph, as it is at the filter's moment
  float weight = 0;  // their sum, if they are dated
};

/// Some rows of a Gather, with the terms that a filter keeps.
struct FilteredRows {
  Gather terms;
  std::vector<float> multiplicities;  // as in Multiplicities
  Gather edges;  // dated terms have their edges here, in place of their columns, if those are wanted

  void append(const FilteredRows& more);
};

/// An EdgeFilter in one step. An added self loop is never sampled away.
class StepFilter {
 public:
  /// All three must outlive it. `hop` and `hops` are the step's number and their count.
  StepFilter(const EdgeFilter& filter, const Step& step, std::span<const GlobalId> input_ids, int hop, int hops);

  bool samples() const { return fanout_ > 0; }
  /// Appends the `rows` of `terms`, which add up these `sums`, to `kept`.
  void append(const Gather& terms, std::span<const Index> rows, std::span<const SummedEdges> sums,
              FilteredRows& kept) const;
  /// The same for terms whose edges are those of a `history`, and have their weights from it.
  void append(const DatedGather& terms, const ShardHistory& history, bool wants_edges, std::span<const Index> rows,
              std::span<const SummedEdges> sums, FilteredRows& kept) const;

 private:
  /// One half of a Gather.
  struct Terms {
    const Csr* columns = nullptr;
    std::span<const GlobalId> ids;  // of the columns
    const ShardHistory* history = nullptr;
    std::span<const Index> edges;    // by entry, with a history
    std::span<const Index> targets;  // likewise by row
    bool wants_edges = false;
  };

  void append(const Terms& terms, std::span<const Index> rows, std::span<const SummedEdges> sums, Csr& kept,
              Csr& edges) const;
  void append_row(const Terms& terms, Index row, const SummedEdges& sum, Csr& kept, Csr& edges) const;
  void add_multiplicities(std::span<const SummedEdges> sums, FilteredRows& kept) const;
  NeighbourSample sample_of(const SummedEdges& sum) const { return {key_, fanout_, sum.degree}; }

  const EdgeFilter* filter_;
  const Step* step_;
  std::span<const GlobalId> input_ids_;
  std::int64_t fanout_;
  std::uint64_t key_;
};

}  // namespace graft
