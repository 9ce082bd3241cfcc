#pragma once

#include <map>
#include <memory>
#include <vector>

#include <graft/core/cluster.hpp>
#include <graft/partition/shard.hpp>

#include "migration.hpp"

namespace graft {

/// All decisions of a plan, on the planner's own numbering of the vertices.
struct Decisions {
  Csr graph;
  std::vector<Index> global_ids;  // of the planner's vertices
  Network network;
  Owners owners;
  std::vector<Workload> workloads;  // by Purpose
  std::map<Purpose, std::shared_ptr<const Migration>> migrations;
};

Shard build_shard(const Decisions& decisions, int rank);

}  // namespace graft
