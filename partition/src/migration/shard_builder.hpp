#pragma once

#include <map>
#include <memory>
#include <vector>

#include "core/src/cluster/cluster.hpp"
#include "partition/src/migration/migration.hpp"
#include "partition/src/plan/compact_shard.hpp"

namespace graft {

/// All decisions of a plan, on the planner's own numbering of the vertices.
struct Decisions {
  Csr graph;
  std::vector<Index> global_ids;  // of the planner's vertices
  Network network;
  std::vector<bool> has_loop;
  Owners owners;
  std::vector<Workload> workloads;  // by Purpose
  std::map<Purpose, std::shared_ptr<const Migration>> migrations;
  std::map<Purpose, Csr> pairs;
  TypedGraph typed;
};

class ShardBuilder {
 public:
  explicit ShardBuilder(std::shared_ptr<const Decisions> decisions);

  CompactShard operator()(int rank) const;

 private:
  std::shared_ptr<const Decisions> decisions_;
  std::map<Purpose, std::vector<Csr>> rows_of_rank_;  // by step: the Rows that each rank forms or receives
};

}  // namespace graft
