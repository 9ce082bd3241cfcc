#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/src/cluster/resource_tree.hpp"
#include "core/src/graph/csr.hpp"
#include "partition/src/cost/cost_model.hpp"
#include "partition/src/migration/demand.hpp"
#include "partition/src/migration/routes.hpp"
#include "partition/src/plan/vertex_map.hpp"
#include "partition/src/plan/workload.hpp"

/// Decides, for one ownership and one purpose, which rank computes which row and how the others reach it.
///
/// A vertex at *level* l is its input row of step l: level 0 is its features, and the last level the model's output.
/// A rank that holds a vertex at one level holds it at all lower ones.
namespace graft {

using Levels = std::vector<VertexMap<std::int8_t>>;  // [rank][vertex]: the highest level held
using Owners = std::vector<std::int16_t>;

/// A row that a rank forms in a step: a target of its block, or a row that it sends.
struct Row {
  static constexpr std::int16_t kNowhere = -1;
  static constexpr Index kSum = -1;

  Index vertex = kSum;
  std::int16_t rank = 0;
  std::int16_t to = kNowhere;
  std::int16_t stage = 0;
  Index target = kSum;  // whose edges its terms are, if they are edges; in a step by relation, which bundle

  bool is_sent() const { return to != kNowhere; }
};

/// Something to add up: a vertex's input row on the same rank, or a Row that was sent there.
class Source {
 public:
  static Source input(Index vertex) { return Source(~vertex); }
  static Source ghost(Index row) { return Source(row); }
  static Source from_code(Index code) { return Source(code); }

  bool is_ghost() const { return code_ >= 0; }
  Index index() const { return is_ghost() ? code_ : ~code_; }
  Index code() const { return code_; }

 private:
  explicit Source(Index code) : code_(code) {}
  Index code_;
};

struct StepMigration {
  std::vector<Row> rows;  // of the targets, only those that have an edge that is not plainly local
  Csr terms;              // for each row, the codes of its Sources; a target's plainly local edges are left out
};

struct Migration {
  static constexpr std::int8_t kAbsent = VertexMap<std::int8_t>::kAbsent;

  Levels levels;
  std::vector<StepMigration> steps;  // this and the next are by step of the Workload
  std::vector<StepLoad> loads;
  std::vector<StepLoad> batch_loads;  // empty unless each pass is restricted to a batch

  const std::vector<StepLoad>& loads_of_pass() const { return batch_loads.empty() ? loads : batch_loads; }
};

/// Whether an edge's source needs no decision: the reader owns it, or computes it in this step anyway.
inline bool is_plainly_local(int rank, int owner, int level, int step) { return owner == rank || level > step; }

struct Policy {
  const Group* groups = nullptr;  // a row crosses from one child of a group to another once
  const Routes* routes = nullptr;
  bool partial_sums = true;
  bool splits_edge_steps = true;  // those that compute on their edges have partial results too
  /// By step: how many seconds of a replica's work are worth one second of transfer. 0 makes no replicas.
  std::vector<double> eagerness;
  /// By rank: what its seconds of work are worth, relative to the others'.
  std::vector<double> prices;
};

}  // namespace graft
