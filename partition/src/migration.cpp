#include "migration.hpp"

#include <algorithm>

#include "step_planner.hpp"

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
  const std::size_t ranks = load.ranks.size();
  std::vector<std::vector<double>> sent;  // [stage][from * ranks + to]
  for (Index index = 0; const Row& row : step.rows) {
    const std::span<const Index> terms = step.terms[index++];
    RankLoad& rank = load.ranks[row.rank];
    if (row.is_sent()) {
      rank.gathered_rows += static_cast<double>(terms.size());
      while (std::ssize(sent) <= row.stage) sent.emplace_back(ranks * ranks);
      ++sent[row.stage][(row.rank * ranks) + row.to];
    } else {
      for (const Index code : terms) ++(Source::from_code(code).is_ghost() ? rank.ghost_edges : rank.local_edges);
    }
  }
  for (int stage = 0; stage < count_of(sent); ++stage) {
    for (std::size_t pair = 0; pair < ranks * ranks; ++pair) {
      if (sent[stage][pair] > 0)
        load.flows.push_back(
            {stage, static_cast<int>(pair / ranks), static_cast<int>(pair % ranks), sent[stage][pair]});
    }
  }
}

void count_rows(Migration& migration) {
  const int steps = count_of(migration.loads);
  for (int rank = 0; rank < count_of(migration.levels); ++rank) {
    std::vector<Index> at_level(steps + 2);  // shifted by one for kAbsent
    for (const std::int8_t level : migration.levels[rank]) ++at_level[level + 1];
    double rows = at_level[steps + 1];
    for (int step = steps - 1; step >= 0; --step) {
      migration.loads[step].ranks[rank].targets = rows;
      rows += at_level[step + 1];
      migration.loads[step].ranks[rank].inputs = rows;
    }
  }
}

}  // namespace

Migration migrate(const Demand& demand, const Owners& owners, const Policy& policy) {
  const int steps = demand.workload->depth();
  const std::size_t ranks = policy.prices.size();
  Migration migration{std::vector(ranks, std::vector(owners.size(), Migration::kAbsent)),
                      std::vector<StepMigration>(steps), std::vector(steps, StepLoad{std::vector<RankLoad>(ranks)})};
  for (std::size_t vertex = 0; vertex < owners.size(); ++vertex) {
    migration.levels[owners[vertex]][vertex] =
        static_cast<std::int8_t>(demand.wanted[vertex] ? steps : demand.workload->complete_level);
  }
  for (int step = steps - 1; step >= 0; --step) {
    if (demand.workload->steps[step].kept) continue;
    migration.steps[step] = plan_step(demand, owners, policy, step, migration.levels, migration.loads[step].ranks);
    assign_stages(migration.steps[step]);
    count_terms(migration.steps[step], migration.loads[step]);
  }
  count_rows(migration);
  return migration;
}

}  // namespace graft
