#include "partition/src/migration/migrate.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "partition/src/cost/batch_loads.hpp"
#include "partition/src/migration/step_planner.hpp"

namespace graft {
namespace {

/// Puts each sent row in the stage after the last one that it reads.
void assign_stages(StepMigration& step) {
  std::vector<bool> done(step.rows.size());
  const auto stage_of = [&](const auto& self, Index row) -> int {
    std::int16_t& stage = step.rows[row].stage;
    if (done[row]) return stage;
    for (const Index code : step.terms[row]) {
      const Source source = Source::from_code(code);
      if (source.is_ghost()) stage = std::max(stage, static_cast<std::int16_t>(self(self, source.index()) + 1));
    }
    done[row] = true;
    return stage;
  };

  for (Index row = 0; row < count_of(step.rows); ++row) {
    if (step.rows[row].is_sent()) stage_of(stage_of, row);
  }
}

void count_terms(const StepMigration& step, StepLoad& load) {
  const auto ranks = std::ssize(load.ranks);
  std::unordered_map<std::int64_t, Flow> sent;  // by stage, sender and receiver
  for (Index index = 0; const Row& row : step.rows) {
    const std::span<const Index> terms = step.terms[index++];
    RankLoad& rank = load.ranks[row.rank];
    if (row.is_sent()) {
      rank.gathered_rows += static_cast<double>(terms.size());
      ++rank.exchanged_rows;
      ++load.ranks[row.to].exchanged_rows;
      Flow& flow =
          sent.try_emplace((((row.stage * ranks) + row.rank) * ranks) + row.to, Flow{row.stage, row.rank, row.to})
              .first->second;
      ++(row.vertex == Row::kSum ? flow.sums : flow.vertices);
      if (row.vertex == Row::kSum) rank.summed_edges += static_cast<double>(terms.size());
    } else {
      for (const Index code : terms) ++(Source::from_code(code).is_ghost() ? rank.ghost_edges : rank.local_edges);
      if (std::ranges::any_of(terms, [](Index code) { return Source::from_code(code).is_ghost(); }))
        ++rank.boundary_targets;
    }
  }

  for (const auto& [key, flow] : sent) load.flows.push_back(flow);
  std::ranges::sort(load.flows, {}, [](const Flow& flow) { return std::tuple(flow.stage, flow.from, flow.to); });
}

void count_rows(Migration& migration, int steps) {
  for (int rank = 0; rank < count_of(migration.levels); ++rank) {
    std::vector<Index> at_level(steps + 1);
    migration.levels[rank].for_each([&](Index, std::int8_t level) { ++at_level[level]; });
    double rows = at_level[steps];
    for (int step = steps - 1; step >= 0; --step) {
      migration.loads[step].ranks[rank].targets = rows;
      rows += at_level[step];
      migration.loads[step].ranks[rank].inputs = rows;
    }
  }
}

void weigh_features(const Demand& demand, Migration& migration) {
  for (std::size_t rank = 0; RankLoad& load : migration.loads.front().ranks) {
    double sum = 0;
    migration.levels[rank++].for_each([&](Index vertex, std::int8_t) { sum += demand.feature_weight(vertex); });
    load.input_weight = sum / std::max(1.0, load.inputs);
  }
}

}  // namespace

Migration migrate(const Demand& demand, const Owners& owners, const Policy& policy) {
  const std::vector<StepWork>& all = demand.workload->steps;
  const int steps = demand.workload->depth();
  const std::size_t ranks = policy.prices.size();
  Migration migration{Levels(ranks, VertexMap<std::int8_t>(owners.size())), std::vector<StepMigration>(all.size()),
                      std::vector(all.size(), StepLoad{std::vector<RankLoad>(ranks)})};
  for (Index vertex = 0; vertex < count_of(owners); ++vertex) {
    migration.levels[owners[vertex]].set(
        vertex, static_cast<std::int8_t>(demand.wanted[vertex] ? steps : demand.workload->complete_level));
  }

  const auto plan = [&](int step) {
    if (all[step].precomputed) return;
    migration.steps[step] = plan_step(demand, owners, policy, step, migration.levels, migration.loads[step].ranks);
    assign_stages(migration.steps[step]);
    count_terms(migration.steps[step], migration.loads[step]);
  };
  // Against the order of a pass, since each step makes the ranks hold the rows that it reads.
  for (int step = steps - 1; step >= 0; --step) plan(step);
  for (int step = steps; step < count_of(all); ++step) plan(step);
  count_rows(migration, steps);
  if (!demand.typed->feature_weights.empty()) weigh_features(demand, migration);
  if (demand.workload->batching.restricts()) migration.batch_loads = loads_of_batch(*demand.workload, migration.loads);
  return migration;
}

}  // namespace graft
