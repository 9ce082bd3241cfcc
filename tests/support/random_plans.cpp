#include <algorithm>
#include <cmath>

#include "tests/support/random_plans.hpp"

namespace graft::test {

Csr random_graph(Random& random, Index vertices, int degree) {
  constexpr int kCommunities = 5;
  Csr graph;
  for (Index target = 0; target < vertices; ++target) {
    const int edges = chance(random, 0.02) ? vertices / 3 : draw(random, 0, 2 * degree);
    for (int edge = 0; edge < edges; ++edge) {
      const Index source = draw(random, 0, draw(random, 0, vertices - 1));
      const Index near = source - (source % kCommunities) + (target % kCommunities);
      graph.columns.push_back(chance(random, 0.7) && near < vertices ? near : source);
    }
    if (chance(random, 0.1)) graph.columns.push_back(target);
    graph.end_row();
  }
  sort_and_merge(graph);
  return graph;
}

Cluster even_cluster(int ranks) {
  constexpr double kRate = 10'000 * kBytesPerMbit;
  return {std::vector(ranks, RankSpec{.dense_flops = 2e10, .aggregate_bytes = 6e9, .nic = {kRate, kRate, 1e-5}})};
}

Cluster random_cluster(Random& random, int ranks) {
  const auto slow = [&] {
    const double rate = std::pow(10, draw(random, 1, 3)) * kBytesPerMbit;
    return Duplex{rate, chance(random, 0.3) ? 3 * rate : rate, 1e-4};
  };
  Cluster cluster = even_cluster(ranks);
  Uplink uplink{{}, slow()};
  for (int rank = 0; rank < ranks; ++rank) {
    cluster.ranks[rank].dense_flops *= draw(random, 1, 4);
    if (chance(random, 0.15)) cluster.ranks[rank].nic = slow();
    if (chance(random, 0.5)) uplink.ranks.push_back(rank);
    for (int other = 0; other < rank; ++other) {
      if (chance(random, 0.2)) cluster.pairs.push_back({other, rank, slow()});
    }
  }
  if (!uplink.ranks.empty() && chance(random, 0.6)) cluster.uplinks.push_back(uplink);
  return cluster;
}

Fabric random_fabric(Random& random, int ranks) {
  Fabric fabric{.pods = draw(random, 1, 2),
                .segments = draw(random, 1, 3),
                .rails = draw(random, 1, 3),
                .tor_per_rail = chance(random, 0.7),
                .tors = draw(random, 1, 2),
                .aggregation = draw(random, 2, 4),
                .cores = draw(random, 1, 3),
                .port_bytes = 100 * kBytesPerMbit,
                .host_bytes = 10'000 * kBytesPerMbit,
                .oversubscription = 1.0 * draw(random, 1, 20),
                .disjoint_paths = chance(random, 0.5),
                .spread = chance(random, 0.5)};
  fabric.planes = draw(random, 1, fabric.tors);
  fabric.hosts = 1 + (ranks / (fabric.pods * fabric.segments * fabric.rails));
  return fabric;
}

Workload stack_workload(const std::vector<int>& widths, bool training) {
  Workload workload{.feature_bytes = 4.0 * widths.front()};
  for (const double width : widths) {
    const PassWork pass = PassWork{.per_target = {.flops = 2000 * width}}.exchange(width);
    workload.steps.push_back({.forward = pass,
                              .backward = training ? pass : PassWork(),
                              .target_bytes = 8 * width,
                              .gradient_bytes = training ? 40 * width : 0});
  }
  return workload;
}

Scenario::Scenario(std::uint64_t seed, int ranks) {
  Random random(seed);
  graph = random_graph(random, chance(random, 0.15) ? draw(random, 1, 6) : draw(random, 20, 500), draw(random, 0, 5));
  const double training_share = chance(random, 0.5) ? 0.5 : 0.03;
  for (Index vertex = 0; vertex < graph.rows(); ++vertex) {
    const bool trains = vertex == 0 || chance(random, training_share);
    needed_for.push_back(bit_of(trains ? kTraining : kEvaluation) | bit_of(kPrediction));
  }
  cluster = random_cluster(random, ranks);
  if (seed % 7 == 0) cluster = {.ranks = cluster.ranks, .fabric = random_fabric(random, ranks)};
  widths.resize(draw(random, 1, 4));
  for (int& width : widths) width = chance(random, 0.5) ? draw(random, 1, 20) : draw(random, 100, 700);
  workloads = {stack_workload(widths, true), stack_workload(widths, false), stack_workload(widths, false)};
  for (std::size_t step = 0; step < widths.size(); ++step) {
    const SelfLoops loops = chance(random, 0.5) ? SelfLoops::add : SelfLoops::keep;
    const bool linear = chance(random, 0.8);
    const bool takes_sums = linear || step % 2 == 0;
    for (Workload& workload : workloads) {
      workload.steps[step].loops = loops;
      workload.steps[step].linear = linear;
      workload.steps[step].takes_sums = takes_sums;
    }
  }
  for (Workload& workload : workloads) {
    if (chance(random, 0.6)) continue;
    StepWork& first = workload.steps.front();
    first.precomputed = true;
    for (PassWork* pass : {&first.forward, &first.backward}) *pass = {.per_target = pass->per_target};
  }
  options = {.mapping = chance(random, 0.7) ? Mapping::tree : Mapping::equal,
             .replicate = chance(random, 0.7),
             .relay = chance(random, 0.8),
             .partial_sums = chance(random, 0.8),
             .prune = chance(random, 0.7),
             .drop_ranks = chance(random, 0.2),
             .coarsen_edges = seed % 3 == 0 ? 10 : 1'000'000};
}

Csr with_loops(const Csr& graph, SelfLoops loops) {
  Csr result;
  for (Index vertex = 0; vertex < graph.rows(); ++vertex) {
    std::ranges::copy(graph[vertex], std::back_inserter(result.columns));
    if (loops == SelfLoops::add) result.columns.push_back(vertex);
    result.end_row();
  }
  sort_and_merge(result);

  for (Index vertex = 0; !graph.weights.empty() && vertex < result.rows(); ++vertex) {
    for (const Index source : result[vertex]) {
      const std::int64_t entry = graph.find(vertex, source);
      result.weights.push_back(entry < 0 ? 1 : graph.weights[entry]);
    }
  }
  return result;
}

std::vector<Index> global_rows(const Shard& shard, int purpose, Index count) {
  std::vector<Index> ids(count);
  for (Index row = 0; row < count; ++row)
    ids[row] = static_cast<Index>(shard.vertices.at(shard.schedules.at(purpose).rows.at(row)));
  return ids;
}

}  // namespace graft::test
