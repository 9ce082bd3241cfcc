#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include <set>

#include "partition/src/plan/plan_format.hpp"
#include "tests/support/random_plans.hpp"

/// A serial interpreter runs every rank's part of a plan, and must get what the plain product on the whole graph gets.
namespace graft::test {
namespace {

constexpr int kWidth = 3;
using PerRank = std::vector<Dense>;

void add_rows(const Dense& from, Index from_first, Dense& to, Index to_first, Index count) {
  for (Index i = 0; i < count * kWidth; ++i)
    to.values.at((to_first * kWidth) + i) += from.values.at((from_first * kWidth) + i);
}

class Interpreter {
 public:
  Interpreter(const std::vector<Shard>& shards, int purpose, int step) {
    for (const Shard& shard : shards) steps_.push_back(&shard.schedules[purpose].steps[step]);
  }

  PerRank forward(const PerRank& inputs) const {
    PerRank ghosts;
    for (const Step* step : steps_) ghosts.emplace_back(count_of(step->exchange.ghosts), kWidth);
    for (std::size_t stage = 0; stage < steps_.front()->exchange.stages.size(); ++stage) {
      const PerRank outgoing =
          each_rank([&](int rank) { return apply(steps_[rank]->exchange.outgoing, inputs[rank], ghosts[rank]); });
      for_each_message(stage, [&](const Message& sent, const Message& received) {
        add_rows(outgoing[received.peer], sent.first, ghosts[sent.peer], received.first, sent.rows);
      });
    }
    return each_rank([&](int rank) { return apply(steps_[rank]->block, inputs[rank], ghosts[rank]); });
  }

  PerRank backward(const PerRank& gradients) const {
    PerRank returned;
    for (const Step* step : steps_) returned.emplace_back(step->exchange.outgoing.local.rows(), kWidth);
    const auto pull = [&](int rank, Csr Gather::* side, Index rows) {
      return sum(gather(transpose(steps_[rank]->block.*side, rows), gradients[rank]),
                 gather(transpose(steps_[rank]->exchange.outgoing.*side, rows), returned[rank]));
    };
    for (std::size_t stage = steps_.front()->exchange.stages.size(); stage-- > 0;) {
      const PerRank ghosts =
          each_rank([&](int rank) { return pull(rank, &Gather::ghost, count_of(steps_[rank]->exchange.ghosts)); });
      for_each_message(stage, [&](const Message& sent, const Message& received) {
        add_rows(ghosts[sent.peer], received.first, returned[received.peer], sent.first, sent.rows);
      });
    }
    return each_rank([&](int rank) { return pull(rank, &Gather::local, steps_[rank]->inputs); });
  }

 private:
  static Dense apply(const Gather& rows, const Dense& inputs, const Dense& ghosts) {
    return sum(gather(rows.local, inputs), gather(rows.ghost, ghosts));
  }

  PerRank each_rank(const std::function<Dense(int)>& compute) const {
    PerRank results;
    for (int rank = 0; rank < count_of(steps_); ++rank) results.push_back(compute(rank));
    return results;
  }

  void for_each_message(std::size_t stage, const auto& visit) const {
    std::ptrdiff_t unmatched = 0;
    for (int rank = 0; rank < count_of(steps_); ++rank) {
      const Stage& own = steps_[rank]->exchange.stages.at(stage);
      unmatched += std::ssize(own.receives) - std::ssize(own.sends);
      for (const Message& sent : own.sends) {
        const std::vector<Message>& receives = steps_[sent.peer]->exchange.stages.at(stage).receives;
        const auto received = std::ranges::find(receives, rank, &Message::peer);
        ASSERT_TRUE(received != receives.end() && received->rows == sent.rows && received->packing == sent.packing);
        visit(sent, *received);
      }
    }
    EXPECT_EQ(unmatched, 0);
  }

  std::vector<const Step*> steps_;
};

/// Adds each rank's rows to those of their vertices.
Dense collect(const std::vector<Shard>& shards, int purpose, const PerRank& parts, Index vertices) {
  Dense whole(vertices, kWidth);
  for (std::size_t rank = 0; rank < shards.size(); ++rank) {
    for (Index row = 0; const Index vertex : global_rows(shards[rank], purpose, static_cast<Index>(parts[rank].rows))) {
      add_rows(parts[rank], row++, whole, vertex, 1);
    }
  }
  return whole;
}

void check_precomputed(const Shard& shard, int purpose, const Csr& edges, const Dense& x) {
  std::vector<Index> sources;
  sources.reserve(shard.precomputed.sources.size());
  for (const GlobalId source : shard.precomputed.sources) sources.push_back(static_cast<Index>(source));
  EXPECT_TRUE(std::ranges::is_sorted(sources));
  const Dense precomputed =
      gather(transpose(shard.precomputed.targets, count_of(shard.vertices)), select_rows(x, sources));
  const Schedule& schedule = shard.schedules[purpose];
  expect_near(select_rows(precomputed, {schedule.rows.begin(), schedule.rows.end()}),
              select_rows(gather(edges, x), global_rows(shard, purpose, schedule.steps[0].targets)));
}

void check_step(const Scenario& scenario, const std::vector<Shard>& shards, int purpose, int s, Random& random) {
  const StepWork& work = scenario.workloads[purpose].steps[s];
  const Csr edges = with_loops(scenario.graph, work.loops);
  const Dense h = random_dense(random, edges.rows(), kWidth);
  if (work.precomputed) {
    for (const Shard& shard : shards) check_precomputed(shard, purpose, edges, h);
    return;
  }
  PerRank inputs;
  PerRank gradients;
  for (const Shard& shard : shards) {
    const std::vector<Step>& steps = shard.schedules[purpose].steps;
    const Step& step = steps[s];
    ASSERT_EQ(step.inputs, s == 0 ? count_of(shard.schedules[purpose].rows) : steps[s - 1].targets);
    ASSERT_LE(step.targets, step.inputs);
    const std::vector<Index> ids = global_rows(shard, purpose, step.inputs);
    for (Index row = 0; row < step.inputs; ++row) ASSERT_EQ(step.degrees.counts[row], edges.degree(ids[row]));
    for (Index row = 0; !scenario.graph.weights.empty() && row < step.inputs; ++row) {
      const auto first = edges.weights.begin() + edges.offsets[ids[row]];
      ASSERT_EQ(step.degrees.weights.at(row), std::accumulate(first, first + edges.degree(ids[row]), 0.0F));
    }
    EXPECT_TRUE((work.takes_sums && scenario.options.partial_sums) ||
                std::ranges::count(step.exchange.ghosts, kPartialSum) == 0);
    EXPECT_TRUE(scenario.options.relay || step.exchange.stages.size() <= 1);
    inputs.push_back(select_rows(h, ids));
    gradients.push_back(random_dense(random, step.targets, kWidth));
  }
  const Interpreter interpreter(shards, purpose, s);
  const Dense expected = gather(edges, h);
  for (std::size_t rank = 0; const Dense& result : interpreter.forward(inputs)) {
    expect_near(result, select_rows(expected, global_rows(shards[rank++], purpose, static_cast<Index>(result.rows))));
  }
  expect_near(collect(shards, purpose, interpreter.backward(gradients), edges.rows()),
              gather(transpose(edges, edges.rows()), collect(shards, purpose, gradients, edges.rows())));
}

void check_outputs(const Scenario& scenario, const std::vector<Shard>& shards, int purpose) {
  std::vector<int> computed(scenario.graph.rows());
  for (const Shard& shard : shards) {
    for (const Index vertex : global_rows(shard, purpose, shard.schedules[purpose].steps.back().targets))
      ++computed[vertex];
  }
  for (Index vertex = 0; vertex < scenario.graph.rows(); ++vertex) {
    const bool trains = (scenario.needed_for[vertex] & bit_of(kTraining)) != 0;
    const bool wanted = !scenario.options.prune || purpose == kPrediction || trains == (purpose == kTraining);
    ASSERT_EQ(computed[vertex], wanted ? 1 : 0);
  }
}

TEST(AnyPlan, EqualsThePlainProductForwardAndBackward) {
  int with_replicas = 0;
  int with_relays = 0;
  int with_sums = 0;
  for (int seed = 0; seed < 250 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Scenario scenario(seed, 1 + (seed % 7));
    Random random(seed);
    if (seed % 2 == 1) {
      scenario.graph.weights.resize(scenario.graph.entries());
      for (float& weight : scenario.graph.weights) weight = static_cast<float>(draw(random, 0, 16)) / 8;
    }
    const Plan plan = make_plan(scenario.request());
    std::vector<Shard> shards;
    std::int64_t owned = 0;
    for (const RankSummary& rank : plan.summary.ranks) {
      Shard shard = plan.shard(count_of(shards));
      attach_weights(shard, scenario.graph);
      shards.push_back(decode_shard(encode_shard({std::move(shard)})).rest);
      owned += rank.owned;
      EXPECT_TRUE(scenario.options.replicate || rank.replicas == 0);
      const Exchange& last = shards.back().schedules[kTraining].steps.back().exchange;
      with_replicas += rank.replicas > 0 ? 1 : 0;
      with_relays += last.outgoing.ghost.entries() > 0 ? 1 : 0;
      with_sums += std::ranges::count(last.ghosts, kPartialSum) > 0 ? 1 : 0;
    }
    EXPECT_EQ(owned, scenario.graph.rows());
    for (int purpose = kTraining; purpose <= kPrediction; ++purpose) {
      check_outputs(scenario, shards, purpose);
      for (int step = 0; step < count_of(scenario.widths); ++step) check_step(scenario, shards, purpose, step, random);
    }
  }
  EXPECT_GT(std::min({with_replicas, with_relays, with_sums}), 50);
}

/// The edges of a graph under up to three of six relations each, of which the last has none. The first ten vertices
/// are hubs with a relation of their own.
RelationEdges draw_relations(const Csr& graph, Random& random) {
  RelationEdges edges{.count = 6};
  for (Index target = 0; target < graph.rows(); ++target) {
    std::map<Index, std::set<Index>> sources;
    for (const Index source : graph[target]) {
      for (int copies = draw(random, 1, 3); copies > 0; --copies)
        sources[source < 10 ? 4 : draw(random, 0, 3)].insert(source);
    }
    for (const auto& [relation, own] : sources) {
      edges.relations.columns.push_back(relation);
      edges.sources.columns.insert(edges.sources.columns.end(), own.begin(), own.end());
      edges.sources.end_row();
    }
    edges.relations.end_row();
  }
  return edges;
}

void check_step_by_relation(const RelationEdges& edges, const std::vector<Shard>& shards, int purpose, int s,
                            Random& random) {
  const Index vertices = edges.relations.rows();
  const Dense h = random_dense(random, vertices, kWidth);
  Dense of_bundles(edges.sources.rows(), kWidth);
  std::vector<std::vector<Index>> bundles;
  PerRank inputs;
  PerRank gradients;
  for (const Shard& shard : shards) {
    const Step& step = shard.schedules[purpose].steps[s];
    const std::vector<Index> ids = global_rows(shard, purpose, step.inputs);
    std::vector<Index>& own = bundles.emplace_back();
    for (Index relation = 0; relation < edges.count; ++relation) {
      for (const Index target : step.bundles[relation])
        own.push_back(static_cast<Index>(edges.relations.find(ids[target], relation)));
    }
    Index expected = 0;
    for (Index target = 0; target < step.targets; ++target) expected += edges.relations.degree(ids[target]);
    ASSERT_EQ(count_of(own), expected);

    std::vector<GlobalId> ghosts = step.exchange.ghosts;
    std::erase(ghosts, kPartialSum);
    EXPECT_EQ(std::set(ghosts.begin(), ghosts.end()).size(), ghosts.size()) << "a row comes once for all relations";
    inputs.push_back(select_rows(h, ids));
    gradients.push_back(random_dense(random, expected, kWidth));
    for (Index row = 0; row < expected; ++row) {
      ASSERT_EQ(step.degrees.counts[row], edges.sources.degree(own[row]));
      add_rows(gradients.back(), row, of_bundles, own[row], 1);
    }
  }

  const Interpreter interpreter(shards, purpose, s);
  for (std::size_t rank = 0; const Dense& result : interpreter.forward(inputs))
    expect_near(result, select_rows(gather(edges.sources, h), bundles[rank++]));
  expect_near(collect(shards, purpose, interpreter.backward(gradients), vertices),
              gather(transpose(edges.sources, vertices), of_bundles));
}

TEST(AnyPlanByRelation, EqualsThePlainProductOfEachRelation) {
  int with_replicas = 0;
  int with_relays = 0;
  int with_sums = 0;
  for (int seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Scenario scenario(seed, 1 + (seed % 7));
    for (Workload& workload : scenario.workloads) {
      for (StepWork& step : workload.steps) {
        step.by_relation = true;
        step.precomputed = false;
        step.loops = SelfLoops::keep;
      }
    }

    Random random(seed);
    const RelationEdges edges = draw_relations(scenario.graph, random);
    std::vector<int> owners(seed % 4 == 0 ? scenario.graph.rows() : 0);  // all hubs on one rank
    for (Index vertex = 10; vertex < count_of(owners); ++vertex)
      owners[vertex] = draw(random, 0, scenario.cluster.size() - 1);
    PlanRequest request = scenario.request();
    request.relations = &edges;
    request.owners = owners;
    const Plan plan = make_plan(request);

    std::vector<Shard> shards;
    for (const RankSummary& rank : plan.summary.ranks) {
      shards.push_back(expand(decode_shard(encode_shard(plan.compact_shard(count_of(shards))))));
      const Exchange& last = shards.back().schedules[kTraining].steps.back().exchange;
      with_replicas += rank.replicas > 0 ? 1 : 0;
      with_relays += last.outgoing.ghost.entries() > 0 ? 1 : 0;
      with_sums += std::ranges::count(last.ghosts, kPartialSum) > 0 ? 1 : 0;
    }
    for (int purpose = kTraining; purpose <= kPrediction; ++purpose) {
      check_outputs(scenario, shards, purpose);
      for (int step = 0; step < count_of(scenario.widths); ++step)
        check_step_by_relation(edges, shards, purpose, step, random);
    }
  }
  EXPECT_GT(std::min({with_replicas, with_relays, with_sums}), 20);
}

}  // namespace
}  // namespace graft::test
