#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "comm/src/transport/control.hpp"
#include "runtime/src/exchange/restrictor.hpp"
#include "runtime/src/exchange/transfer.hpp"
#include "tests/ranks/world.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

/// One rank's training schedule of a random plan.
class PlannedSchedule {
 public:
  explicit PlannedSchedule(const Scenario& scenario) {
    const Shard shard = make_plan(scenario.request()).shard(world().rank());
    for (const LocalRow row : shard.schedules[kTraining].rows) {
      ids_.push_back(shard.vertices[row]);
      owned_.push_back(shard.owned[row]);
    }
    for (const Step& step : shard.schedules[kTraining].steps) steps_.push_back(std::make_shared<PreparedStep>(step));
  }

  Restrictor restrictor(int complete_level) const {
    return {{steps_, ids_, owned_, complete_level}, {world(), other_ranks({}, world().size())}};
  }
  std::vector<Index> output_rows_of(const std::set<Index>& vertices) const {
    std::vector<Index> rows;
    for (Index row = 0; row < steps_.back()->step().targets; ++row) {
      if (vertices.contains(vertex_at(row))) rows.push_back(row);
    }
    return rows;
  }
  Index vertex_at(Index row) const { return static_cast<Index>(to_integer(ids_[row])); }
  std::vector<Index> vertices_at(std::span<const Index> rows, bool only_owned = false) const {
    std::vector<Index> vertices;
    for (const Index row : rows) {
      if (!only_owned || owned_[row] != 0) vertices.push_back(vertex_at(row));
    }
    return vertices;
  }

 private:
  std::vector<GlobalId> ids_;
  std::vector<std::uint8_t> owned_;
  std::vector<std::shared_ptr<PreparedStep>> steps_;
};

/// The whole graph's edges that a filter keeps in a hop, each weighted with the number that it stands for.
Csr filtered_edges(const Csr& graph, SelfLoops loops, const EdgeFilter& filter, int hop, int hops) {
  const Csr all = with_loops(graph, loops);
  Csr kept;
  for (Index target = 0; target < all.rows(); ++target) {
    const NeighbourSample sample(mix(filter.seed, hop), fanout_of(filter.fanouts, hop, hops), all.degree(target));
    for (const Index source : all[target]) {
      const bool is_added_loop = loops == SelfLoops::add && source == target;
      if (std::ranges::count(filter.hidden, HiddenEdge{target, kAllRelations, source}) > 0) continue;
      if (!is_added_loop && !sample.keeps(GlobalId{source})) continue;
      kept.columns.push_back(source);
      kept.weights.push_back(is_added_loop ? 1 : sample.multiplicity());
    }
    kept.end_row();
  }
  return kept;
}

Dense transfer(const PreparedStep::Route& route, const Dense& in, Index rows) {
  TimeSpent time;
  Transfer running({&world(), Compression::none, &time}, route, in.width);
  Dense out(rows, in.width);
  running.send(in.view());
  running.gather_local(in.view(), {}, out.view());
  running.finish(out.view());
  return out;
}

std::multiset<Index> on_all_ranks(const std::vector<Index>& own) {
  std::multiset<Index> all;
  for (const std::vector<Index>& part : all_gather(world(), own)) all.insert(part.begin(), part.end());
  return all;
}

EdgeFilter random_filter(Random& random, const Csr& graph, int hops) {
  EdgeFilter filter{.seed = random()};
  for (int hop = draw(random, 0, hops); hop > 0; --hop)
    filter.fanouts.push_back(chance(random, 0.2) ? -1 : draw(random, 1, 4));
  const double hidden_share = chance(random, 0.5) ? 0.1 : 0;
  for (Index target = 0; target < graph.rows(); ++target) {
    for (const Index source : graph[target]) {
      if (chance(random, hidden_share) && source != target) filter.hidden.push_back({target, kAllRelations, source});
    }
  }
  return filter;
}

void expect_sums(const Csr& edges, const std::shared_ptr<PreparedStep>& step, const std::vector<Index>& inputs,
                 Random& random) {
  // An added loop's weight counts only under a weighting that has such loops.
  const bool has_loops = step->step().loops == SelfLoops::add;
  PreparedStep::Route route = step->forward(Weighting::sum, 3);
  route.weighted = has_loops;
  const std::vector<Index> targets(inputs.begin(), inputs.begin() + step->step().targets);
  const Dense h = random_dense(random, edges.rows(), 3);
  expect_near(transfer(route, select_rows(h, inputs), count_of(targets)), select_rows(gather(edges, h), targets), 1e-3);
}

TEST(AnyRestriction, MarksWhatItsTargetsReachAndSumsTheirFilteredEdges) {
  for (int seed = 2000; seed < 2040; ++seed) {
    SCOPED_TRACE(seed);
    Scenario scenario(seed, world().size());
    Random random(seed);
    const int hops = count_of(scenario.widths);
    const int complete_level = scenario.workloads[kTraining].complete_level = std::max(-1, draw(random, -hops, hops));
    const PlannedSchedule planned(scenario);
    const EdgeFilter filter = random_filter(random, scenario.graph, hops);
    std::set<Index> reached;
    for (Index vertex = 0; vertex < scenario.graph.rows(); ++vertex) {
      if (chance(random, 0.2) && (scenario.needed_for[vertex] & bit_of(kTraining)) != 0) reached.insert(vertex);
    }

    PassScope scope{planned.output_rows_of(reached), filter, true};
    std::erase_if(scope.filter.hidden,
                  [](const HiddenEdge& edge) { return edge.source % world().size() != world().rank(); });
    Restriction restriction = planned.restrictor(complete_level)(scope);
    for (int hop = hops - 1; hop >= 0; --hop) {
      const auto step =
          std::make_shared<PreparedStep>(restriction.steps[hop], kChunkBytes, restriction.multiplicities[hop]);
      const std::span<const Index> rows = std::span(restriction.rows).first(step->step().inputs);
      if (!step->step().precomputed) {
        const Csr edges = filtered_edges(scenario.graph, step->step().loops, filter, hop, hops);
        expect_sums(edges, step, planned.vertices_at(rows), random);
        for (const Index target : std::set(reached)) reached.insert(edges[target].begin(), edges[target].end());
      }

      const std::multiset<Index> marked = on_all_ranks(planned.vertices_at(rows));
      EXPECT_EQ(std::set(marked.begin(), marked.end()), reached);
      const std::multiset<Index> counted = on_all_ranks(planned.vertices_at(rows, true));
      EXPECT_TRUE(hop > complete_level || std::ranges::equal(counted, reached));
    }
  }
}

TEST(ASampledSum, IsUnbiased) {
  constexpr int kDraws = 4000;
  Random random(1);
  const Csr graph = random_graph(random, 60, 9);
  const Dense h = random_dense(random, graph.rows(), 2);
  for (const SelfLoops loops : {SelfLoops::keep, SelfLoops::add}) {
    const Csr all = with_loops(graph, loops);
    Dense total(graph.rows(), 2);
    std::int64_t kept = 0;
    for (int update = 1; update <= kDraws; ++update) {
      const Csr edges = filtered_edges(graph, loops, {.fanouts = {3}, .seed = mix(7, update)}, 0, 1);
      total = sum(std::move(total), gather(edges, h));
      kept += edges.entries();
    }
    const Dense whole = gather(all, h);
    for (Index target = 0; target < graph.rows(); ++target) {
      const double deviation = all.degree(target) / std::sqrt(3.0 * kDraws);
      EXPECT_NEAR(total.at(target, 0) / kDraws, whole.at(target, 0), (5 * deviation) + 1e-3);
    }
    EXPECT_LT(kept / kDraws, (loops == SelfLoops::add ? 4 : 3) * graph.rows());
  }
}

}  // namespace
}  // namespace graft::test
