#include "partition/src/migration/shard_builder.hpp"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "core/src/graph/marks.hpp"
#include "partition/src/cost/packing_choice.hpp"

namespace graft {
namespace {

constexpr Index kUnplaced = VertexMap<Index>::kAbsent;

bool gains_loop(const Decisions& decisions, Index vertex, SelfLoops loops) {
  return loops == SelfLoops::add && !decisions.has_loop[vertex];
}

Degrees degrees_of(const Decisions& decisions, std::span<const Index> vertices, SelfLoops loops) {
  Degrees degrees;
  degrees.counts.reserve(vertices.size());
  for (const Index vertex : vertices)
    degrees.counts.push_back(decisions.graph.degree(vertex) + (gains_loop(decisions, vertex, loops) ? 1 : 0));
  return degrees;
}

/// Builds one rank's schedule for one purpose, as a CompactShard has it.
class ScheduleBuilder {
 public:
  ScheduleBuilder(const Decisions& decisions, Purpose purpose, std::span<const Csr> rows_of_rank, int rank)
      : decisions_(&decisions),
        workload_(&decisions.workloads[purpose]),
        migration_(decisions.migrations.at(purpose).get()),
        pairs_(decisions.pairs.contains(purpose) ? &decisions.pairs.at(purpose) : nullptr),
        rows_of_rank_(rows_of_rank),
        rank_(rank),
        levels_(&migration_->levels[rank]),
        position_(decisions.graph.rows()) {
    levels_->for_each([&](Index vertex, int) { vertices_.push_back(vertex); });
    std::ranges::stable_sort(vertices_, std::greater(), [&](Index vertex) { return (*levels_)[vertex]; });
    for (Index row = 0; const Index vertex : vertices_) position_.set(vertex, row++);
  }

  /// The rows: those that are computed longest come first.
  std::span<const Index> vertices() const { return vertices_; }

  Step build(int s) {
    const RankLoad& load = migration_->loads[s].ranks[rank_];
    const StepWork& work = workload_->steps[s];
    Step step{static_cast<Index>(load.inputs), static_cast<Index>(load.targets), work.loops, work.precomputed};
    step.kind = work.kind;
    if (step.precomputed) return step;
    step.splits_targets =
        !work.linear && std::ranges::any_of(migration_->loads[s].flows, [](const Flow& flow) { return flow.sums > 0; });
    step.exchange = build_exchange(s);
    if (work.by_relation) {
      build_bundles(s, step);
    } else {
      step.degrees = degrees_of(*decisions_, vertices().first(step.inputs), step.loops);
      step.block = build_block(s, step);
    }
    return step;
  }

  /// After all other steps. `owned` has the position of each owned vertex among the learned rows.
  Step build_lookup(int s, VertexMap<Index> owned) {
    const RankLoad& load = migration_->loads[s].ranks[rank_];
    Step step{.inputs = static_cast<Index>(load.inputs),
              .targets = static_cast<Index>(load.targets),
              .kind = StepKind::lookup};
    const std::vector<std::span<const Index>> terms = terms_of_targets(s, step);
    std::swap(position_, owned);
    step.exchange = build_exchange(s);
    for (Index target = 0; target < step.targets; ++target) {
      if (terms[target].empty()) step.block.local.columns.push_back(position_[vertices_[target]]);
      end_row(terms[target], step.block);
    }
    position_ = std::move(owned);
    return step;
  }

 private:
  Exchange build_exchange(int s) {
    const StepMigration& migration = migration_->steps[s];
    const std::vector<Flow>& flows = migration_->loads[s].flows;
    Exchange exchange;
    exchange.stages.resize(flows.empty() ? 0 : flows.back().stage + 1);
    // Both ends keep the rows of a message in the order in which the planner made them.
    std::vector<Index> travelling;
    std::ranges::copy_if(rows_of_rank_[s][rank_], std::back_inserter(travelling),
                         [&](Index index) { return migration.rows[index].is_sent(); });
    std::ranges::stable_sort(travelling, {}, [&](Index index) {
      const Row& row = migration.rows[index];
      return std::tuple(row.stage, row.rank, row.to);
    });
    ghost_position_ = VertexMap<Index>(migration.rows.size());
    for (const Index index : travelling) {
      const Row& row = migration.rows[index];
      Stage& stage = exchange.stages[row.stage];
      const bool sending = row.rank == rank_;
      std::vector<Message>& messages = sending ? stage.sends : stage.receives;
      const int peer = sending ? row.to : row.rank;
      if (messages.empty() || messages.back().peer != peer) {
        messages.push_back({.peer = Rank{peer},
                            .first = LocalRow{sending ? exchange.outgoing.local.rows() : count_of(exchange.ghosts)},
                            .packing = packing_of(decisions_->network, *workload_, row.rank, row.to)});
      }
      ++messages.back().rows;
      if (sending) {
        end_row(migration.terms[index], exchange.outgoing);
        note_target(row.target, workload_->steps[s].by_relation, exchange);
      } else {
        ghost_position_.set(index, count_of(exchange.ghosts));
        exchange.ghosts.push_back(row.vertex == Row::kSum ? kPartialSum : GlobalId{decisions_->global_ids[row.vertex]});
      }
    }
    return exchange;
  }

  void note_target(Index target, bool is_bundle, Exchange& exchange) const {
    const Csr& relations = decisions_->typed.edges.relations;
    if (is_bundle) exchange.summed_relations.push_back(target == Row::kSum ? -1 : relations.columns[target]);
    if (is_bundle && target != Row::kSum)
      target = static_cast<Index>(std::ranges::upper_bound(relations.offsets, target) - relations.offsets.begin() - 1);
    exchange.summed_for.push_back(target == Row::kSum ? kNoVertex : GlobalId{decisions_->global_ids[target]});
  }

  std::vector<std::span<const Index>> terms_of_targets(int s, const Step& step) const {
    const StepMigration& migration = migration_->steps[s];
    std::vector<std::span<const Index>> terms(step.targets);
    for (const Index index : rows_of_rank_[s][rank_]) {
      const Row& row = migration.rows[index];
      if (!row.is_sent()) terms[position_[row.vertex]] = migration.terms[index];
    }
    return terms;
  }

  Gather build_block(int s, const Step& step) const {
    const std::vector<std::span<const Index>> terms = terms_of_targets(s, step);
    Gather block;
    for (Index target = 0; target < step.targets; ++target) {
      if (step.kind == StepKind::pairs) add_plainly_local((*pairs_)[vertices_[target]], s, block);
      end_row(terms[target], block);
    }
    return block;
  }

  void build_bundles(int s, Step& step) const {
    const RelationEdges& typed = decisions_->typed.edges;
    const StepMigration& migration = migration_->steps[s];
    VertexMap<Index> row_of(typed.sources.rows());
    for (const Index index : rows_of_rank_[s][rank_]) {
      if (!migration.rows[index].is_sent()) row_of.set(migration.rows[index].target, index);
    }

    step.bundles = build_csr(typed.count, [&](const auto& emit) {
      for (Index target = 0; target < step.targets; ++target) {
        for (const Index relation : typed.relations[vertices_[target]]) emit(relation, target);
      }
    });
    for (Index relation = 0; relation < typed.count; ++relation) {
      for (const Index target : step.bundles[relation]) {
        const auto bundle = static_cast<Index>(typed.relations.find(vertices_[target], relation));
        step.degrees.counts.push_back(typed.sources.degree(bundle));
        add_plainly_local(typed.sources[bundle], s, step.block);
        end_row(row_of[bundle] == kUnplaced ? std::span<const Index>() : migration.terms[row_of[bundle]], step.block);
      }
    }
  }

  void add_plainly_local(std::span<const Index> sources, int s, Gather& block) const {
    for (const Index source : sources) {
      if (is_plainly_local(rank_, decisions_->owners[source], (*levels_)[source], s))
        block.local.columns.push_back(position_[source]);
    }
  }

  void end_row(std::span<const Index> terms, Gather& gather) const {
    for (const Index code : terms) {
      const Source source = Source::from_code(code);
      if (source.is_ghost()) {
        gather.ghost.columns.push_back(ghost_position_[source.index()]);
      } else {
        gather.local.columns.push_back(position_[source.index()]);
      }
    }
    gather.local.end_row();
    gather.ghost.end_row();
  }

  const Decisions* decisions_;
  const Workload* workload_;
  const Migration* migration_;
  const Csr* pairs_;
  std::span<const Csr> rows_of_rank_;
  int rank_;
  const VertexMap<std::int8_t>* levels_;
  std::vector<Index> vertices_;
  VertexMap<Index> position_;           // of each vertex in vertices_
  VertexMap<Index> ghost_position_{0};  // of each Row of the current step that arrives here
};

/// The edges into the vertices that a plain hop has as targets, or into all.
Csr edges_into(const Decisions& decisions, const CompactShard& compact, bool of_all) {
  std::vector<bool> is_target(compact.numbers.size(), of_all);
  for (const Schedule& schedule : compact.rest.schedules) {
    for (const Step& step : schedule.steps) {
      for (Index target = 0; step.is_plain_hop() && target < step.targets; ++target)
        is_target[schedule.rows[target]] = true;
    }
  }

  Csr edges;
  for (std::size_t row = 0; const Index vertex : compact.numbers)
    edges.offsets.push_back(edges.offsets.back() + (is_target[row++] ? decisions.graph.degree(vertex) : 0));
  reserve_large(edges.columns, edges.offsets.back());
  for (std::size_t row = 0; const Index vertex : compact.numbers) {
    const std::span<const Index> sources = decisions.graph[vertex];
    if (is_target[row++]) edges.columns.insert(edges.columns.end(), sources.begin(), sources.end());
  }
  return edges;
}

void add_precomputed(const Decisions& decisions, SelfLoops loops, CompactShard& compact) {
  Marks sources(decisions.graph.rows());
  sources.add(compact.edges.columns);
  if (loops == SelfLoops::add) sources.add(compact.numbers);
  compact.source_numbers = sources.rows();

  compact.precomputed_loops = loops;
  PrecomputedAggregation& precomputed = compact.rest.precomputed;
  precomputed.degrees = degrees_of(decisions, compact.numbers, loops);
  precomputed.source_degrees = degrees_of(decisions, compact.source_numbers, loops);
  precomputed.sources.reserve(compact.source_numbers.size());
  for (const Index source : compact.source_numbers)
    precomputed.sources.push_back(GlobalId{decisions.global_ids[source]});
}

}  // namespace

ShardBuilder::ShardBuilder(std::shared_ptr<const Decisions> decisions) : decisions_(std::move(decisions)) {
  for (const auto& [purpose, migration] : decisions_->migrations) {
    for (const StepMigration& step : migration->steps) {
      rows_of_rank_[purpose].push_back(build_csr(count_of(migration->levels), [&](const auto& emit) {
        for (Index index = 0; index < count_of(step.rows); ++index) {
          emit(step.rows[index].rank, index);
          if (step.rows[index].is_sent()) emit(step.rows[index].to, index);
        }
      }));
    }
  }
}

CompactShard ShardBuilder::operator()(int rank) const {
  const Decisions& decisions = *decisions_;
  CompactShard compact;
  Shard& shard = compact.rest;
  std::vector<Index>& vertices = compact.numbers;
  VertexMap<Index> position(decisions.graph.rows());
  shard.schedules.resize(decisions.workloads.size());
  const auto place = [&](Index vertex) {
    if (position[vertex] == kUnplaced) {
      position.set(vertex, count_of(vertices));
      vertices.push_back(vertex);
      shard.vertices.push_back(GlobalId{decisions.global_ids[vertex]});
      shard.owned.push_back(decisions.owners[vertex] == rank ? 1 : 0);
    }
    return LocalRow{position[vertex]};
  };

  // The first schedule reads the features where they lie. A batch copies its rows anyway.
  std::vector<Purpose> purposes;
  std::ranges::copy(std::views::keys(decisions.migrations), std::back_inserter(purposes));
  std::ranges::stable_partition(purposes, [&](Purpose one) { return !decisions.workloads[one].batching.restricts(); });
  for (const Purpose purpose : purposes) {
    ScheduleBuilder builder(decisions, purpose, rows_of_rank_.at(purpose), rank);
    Schedule& schedule = shard.schedules[purpose];
    const Workload& workload = decisions.workloads[purpose];
    for (const Index vertex : builder.vertices()) schedule.rows.push_back(place(vertex));
    for (int s = 0; s < workload.depth(); ++s) schedule.steps.push_back(builder.build(s));
    if (!workload.has(StepKind::lookup)) continue;

    // Even a learned row that no pass reads needs its place.
    for (Index vertex = 0; vertex < decisions.graph.rows(); ++vertex) {
      if (decisions.owners[vertex] == rank) place(vertex);
    }
    VertexMap<Index> owned(decisions.graph.rows());
    for (Index row = 0; const Index vertex : vertices) {
      if (decisions.owners[vertex] == rank) owned.set(vertex, row++);
    }
    for (int s = workload.depth(); s < count_of(workload.steps); ++s)
      schedule.steps.push_back(builder.build_lookup(s, owned));
  }

  const auto precomputing = std::ranges::find_if(
      decisions.workloads, [](const Workload& workload) { return workload.steps.front().precomputed; });
  compact.edges = edges_into(decisions, compact, precomputing != decisions.workloads.end());
  if (precomputing != decisions.workloads.end()) add_precomputed(decisions, precomputing->steps.front().loops, compact);
  return compact;
}

}  // namespace graft
