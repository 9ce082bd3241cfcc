#pragma once

#include "partition/src/search/planner.hpp"
#include "tests/support/reference.hpp"

namespace graft::test {

/// Directed, with communities, hubs, self loops and isolated vertices.
Csr random_graph(Random& random, Index vertices, int degree);

/// Equal ranks on fast links.
Cluster even_cluster(int ranks);
/// Unequal ranks, with some of: a site behind an uplink, slow NICs, slow pairs, unequal directions.
Cluster random_cluster(Random& random, int ranks);

Fabric random_fabric(Random& random, int ranks);

/// A stack of layers that exchange rows of the given widths, with work in proportion.
Workload stack_workload(const std::vector<int>& widths, bool training);

/// A random graph, cluster, model shape and set of options.
struct Scenario {
  Scenario(std::uint64_t seed, int ranks);
  PlanRequest request() const { return {&graph, needed_for, cluster, workloads, options}; }

  Csr graph;
  std::vector<PurposeBits> needed_for;
  Cluster cluster;
  std::vector<int> widths;
  std::vector<Workload> workloads;
  PlanOptions options;
};

/// The whole graph's edges under a rule for self loops.
Csr with_loops(const Csr& graph, SelfLoops loops);

/// The global ids of a schedule's first `count` rows.
std::vector<Index> global_rows(const Shard& shard, int purpose, Index count);

}  // namespace graft::test
