#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/src/graph/csr.hpp"
#include "partition/src/plan/workload.hpp"

/// A plan as one rank runs it. It says which rows to add up and where to send them, and nothing of why.
///
/// In a step, a rank has its *input* rows h and receives *ghost* rows g. With S and T the diagonal scales of the
/// reduction, which come from the global degrees,
///
///     outgoing = exchange.outgoing.local * S h + exchange.outgoing.ghost * g
///     targets  = T (block.local * S h + block.ghost * g)
///
/// The entries of these matrices are 1, or the edges' weights. A plain send, a relay and a partial sum are all rows of
/// `outgoing`. Backward runs the transposes.
namespace graft {

/// The id of a ghost row that is a sum over several vertices.
inline constexpr GlobalId kPartialSum{-1};
inline constexpr GlobalId kNoVertex{-1};
inline constexpr int kAllRelations = -1;

/// Row i is the sum of the input rows `local[i]` and the ghost rows `ghost[i]`.
struct Gather {
  Csr local;
  Csr ghost;
};

/// What is done to a message's rows. Each choice depends on the links that it crosses.
enum class Packing : std::uint8_t {
  none,
  compressed,  // a link binds, so comm.compress applies, and zeros are left out
  zeros,       // zeros are left out
};

/// Consecutive outgoing rows, or consecutive ghost rows.
struct Message {
  Rank peer{};
  LocalRow first{};
  Index rows = 0;
  Packing packing = Packing::none;
};

/// The rows that a stage sends read only ghosts of earlier stages.
struct Stage {
  std::vector<Message> sends;
  std::vector<Message> receives;
};

struct Exchange {
  std::vector<Stage> stages;  // equally many on all ranks
  Gather outgoing;
  std::vector<GlobalId> ghosts;
  std::vector<GlobalId> summed_for;     // by outgoing row: the target whose edges it adds up, or kNoVertex
  std::vector<Index> summed_relations;  // likewise those edges' relation; empty unless the step is by relation
};

/// The in-degrees of some vertices in the whole graph, under a rule for self loops.
struct Degrees {
  std::vector<Index> counts;
  std::vector<float> weights;  // their sums; empty if the graph has no weights
};

/// Sums along a set of edges. A hop's targets are the first of its inputs, and are the inputs of the next hop.
struct Step {
  Index inputs = 0;
  Index targets = 0;
  SelfLoops loops = SelfLoops::keep;
  bool precomputed = false;  // the result is the shard's PrecomputedAggregation, and the members below are empty
  Degrees degrees;           // of the inputs
  Exchange exchange;
  Gather block;
  /// In a step by relation: for each relation, the targets that it has edges into. The block and the degrees then have
  /// a row for each of these entries.
  Csr bundles;
  StepKind kind = StepKind::hop;
  /// Whether any rank has edges into another's target, in a step that computes on its edges.
  bool splits_targets = false;

  bool is_by_relation() const { return bundles.rows() > 0; }
  /// Whether its block has a row for each target, with that vertex's edges in the graph.
  bool is_plain_hop() const { return kind == StepKind::hop && !is_by_relation(); }
};

struct Schedule {
  std::vector<LocalRow> rows;  // the inputs of the first hop, as positions in Shard::vertices
  std::vector<Step> steps;

  bool has(StepKind kind) const { return !steps_of(kind, steps).empty(); }
};

/// The first step on constant features. It is computed once, while the features stream past.
struct PrecomputedAggregation {
  std::vector<GlobalId> sources;  // sorted
  Degrees source_degrees;
  Csr targets;      // for each source, positions in Shard::vertices
  Degrees degrees;  // of Shard::vertices; empty if no schedule has a precomputed step
  /// By vertex of the shard: further sources, as positions in Shard::vertices. It may have no rows, and is never
  /// stored.
  Csr held;
};

struct Shard {
  std::vector<GlobalId> vertices;   // all whose features this rank holds; the rows of one schedule come first
  std::vector<std::uint8_t> owned;  // whether this rank is each one's owner
  std::vector<Schedule> schedules;  // by Purpose; without steps if not planned
  PrecomputedAggregation precomputed;
};

/// By vertex of the whole graph.
inline std::vector<bool> owned_vertices(const Shard& shard, std::int64_t vertices) {
  std::vector<bool> owns(vertices);
  for (std::size_t row = 0; row < shard.vertices.size(); ++row)
    owns[to_integer(shard.vertices[row])] = shard.owned[row] != 0;
  return owns;
}

/// Gives a shard, which is planned from the topology alone, the weights of `graph`. An added self loop weighs 1.
void attach_weights(Shard& shard, const Csr& graph);

}  // namespace graft
