#include "migration.hpp"

#include <algorithm>
#include <cmath>

#include <graft/core/hash.hpp>

#include "tally.hpp"
#include "vertex_cover.hpp"

namespace graft {
namespace {

constexpr Index kNone = -1;

/// An edge that still has to reach its row. `holder` has the edge's vertex as `source`.
struct Need {
  Index vertex;
  Source source;
  Index row;
  int holder;
};

/// The needs that cross from one group to another, as a bipartite graph of the vertices and the rows that read them.
struct Cut {
  std::vector<Need> sources;  // one need of each vertex
  std::vector<Index> rows;
  Csr readers;  // for each source, positions in `rows`
};

/// How a vertex gets to the reading side of a cut: to which rank, and what that adds to the epoch.
struct Crossing {
  int home = 0;
  bool computed = false;  // there, rather than sent there
  double seconds = 0;
};

/// Plans one step, from the root of the groups down. At each cut an edge is served either by bringing its vertex to one
/// rank of the reading side, or by summing into a row on one rank of the holding side. What is left of the edge then
/// lies within one side, and is served in the same way one level down.
class StepPlanner {
 public:
  StepPlanner(const Demand& demand, const Policy& policy, int step, std::vector<std::vector<std::int8_t>>& levels)
      : demand_(&demand),
        policy_(&policy),
        step_(step),
        work_(&demand.workload->steps[step]),
        levels_(&levels),
        ghosts_(levels.size()),
        position_of_vertex_(demand.graph->rows(), kNone),
        votes_(count_of(levels)) {}

  StepMigration plan(const Owners& owners, std::vector<RankLoad>& loads) {
    serve(*policy_->groups, find_needs(owners, loads));
    StepMigration result{std::move(rows_)};
    result.terms = build_csr(count_of(result.rows), [&](const auto& emit) {
      for (const auto& [row, source] : terms_) emit(row, source.code());
    });
    return result;
  }

 private:
  bool holds(int rank, Index vertex) const { return (*levels_)[rank][vertex] >= step_; }
  void hold(int rank, Index vertex) {
    std::int8_t& level = (*levels_)[rank][vertex];
    level = std::max(level, static_cast<std::int8_t>(step_));
  }
  Index ghost_of(int rank, Index vertex) const { return ghosts_[rank].empty() ? kNone : ghosts_[rank][vertex]; }

  Index add_row(Index vertex, int rank, int to) {
    rows_.push_back({vertex, static_cast<std::int16_t>(rank), static_cast<std::int16_t>(to)});
    return count_of(rows_) - 1;
  }

  void add_term(Index row, Source source) {
    if (!source.is_ghost()) hold(rows_[row].rank, source.index());
    terms_.emplace_back(row, source);
  }

  std::vector<Need> find_needs(const Owners& owners, std::vector<RankLoad>& loads) {
    const Csr& graph = *demand_->graph;
    std::vector<Need> needs;
    for (const int rank : policy_->groups->ranks) {
      const std::vector<std::int8_t>& levels = (*levels_)[rank];
      std::int64_t local_edges = 0;
      for (Index target = 0; target < graph.rows(); ++target) {
        if (levels[target] <= step_) continue;
        Index row = kNone;
        local_edges += work_->loops == SelfLoops::add ? 1 : 0;
        for (const Index source : graph[target]) {
          if (is_plainly_local(rank, owners[source], levels[source], step_)) {
            hold(rank, source);
            ++local_edges;
            continue;
          }
          if (row == kNone) row = add_row(target, rank, Row::kNowhere);
          needs.push_back({source, Source::input(source), row, owners[source]});
        }
      }
      loads[rank].local_edges = static_cast<double>(local_edges);
    }
    return needs;
  }

  void serve(const Group& group, std::vector<Need> needs) {
    const std::size_t sides = group.children.size();
    if (sides == 0) {
      for (const Need& need : needs) add_term(need.row, need.source);
      return;
    }
    std::vector<std::size_t> side_of(levels_->size());
    for (std::size_t side = 0; side < sides; ++side) {
      for (const int rank : group.children[side].ranks) side_of[rank] = side;
    }
    std::vector<std::vector<Need>> between(sides * sides);
    for (const Need& need : std::exchange(needs, {})) between[(side_of[need.holder] * sides) + side_of[rows_[need.row].rank]].push_back(need);
    const auto within = [&](std::size_t side) -> std::vector<Need>& { return between[(side * sides) + side]; };
    for (std::size_t from = 0; from < sides; ++from) {
      for (std::size_t to = 0; to < sides; ++to) {
        std::vector<Need>& crossing = between[(from * sides) + to];
        if (from == to || crossing.empty()) continue;
        serve_cut(make_cut(std::exchange(crossing, {})), group.children[to], static_cast<double>(sides), within(from), within(to));
      }
    }
    for (std::size_t side = 0; side < sides; ++side) serve(group.children[side], std::move(within(side)));
  }

  Cut make_cut(const std::vector<Need>& needs) {
    Cut cut;
    position_of_row_.resize(rows_.size(), kNone);
    for (const Need& need : needs) {
      if (position_of_vertex_[need.vertex] == kNone) {
        position_of_vertex_[need.vertex] = count_of(cut.sources);
        cut.sources.push_back(need);
      }
      if (position_of_row_[need.row] == kNone) {
        position_of_row_[need.row] = count_of(cut.rows);
        cut.rows.push_back(need.row);
      }
    }
    cut.readers = build_csr(count_of(cut.sources), [&](const auto& emit) {
      for (const Need& need : needs) emit(position_of_vertex_[need.vertex], position_of_row_[need.row]);
    });
    for (const Need& need : cut.sources) position_of_vertex_[need.vertex] = kNone;
    for (const Index row : cut.rows) position_of_row_[row] = kNone;
    return cut;
  }

  /// The rank that `rank_of` names most often. Ties go by a hash, so that no rank collects them.
  int most_frequent(std::span<const Index> items, std::uint64_t salt, const auto& rank_of) {
    if (items.size() == 1) return rank_of(items.front());
    for (const Index item : items) votes_.add(rank_of(item), 1);
    const int best = std::ranges::max(votes_.keys(), {}, [&](Index rank) { return std::pair(votes_[rank], mix(salt, rank)); });
    votes_.clear();
    return best;
  }

  /// A cut among `sides` groups has about that many links working at once.
  double transfer_seconds(int from, int to, double sides) const {
    return (work_->forward.row_bytes + work_->backward.row_bytes) * policy_->routes->seconds_per_byte(from, to) / sides;
  }

  Crossing cheapest_crossing(const Cut& cut, Index source, const Group& readers, double sides) {
    const Need& need = cut.sources[source];
    const int home = most_frequent(cut.readers[source], need.vertex, [&](Index row) { return rows_[cut.rows[row]].rank; });
    const auto is_there = [&](int rank) { return holds(rank, need.vertex) || ghost_of(rank, need.vertex) != kNone; };
    if (is_there(home)) return {home, holds(home, need.vertex), 0};
    if (const auto other = std::ranges::find_if(readers.ranks, is_there); other != readers.ranks.end()) {
      return {*other, holds(*other, need.vertex), 0};
    }
    const double send = transfer_seconds(need.holder, home, sides);
    const double eagerness = policy_->eagerness[step_];
    if (eagerness == 0) return {home, false, send};
    double price = policy_->prices[home];
    // If the holder would compute the vertex for other ranks alone, a replica partly moves work instead of adding it.
    if (!need.source.is_ghost() && !holds(need.holder, need.vertex)) price /= 2;
    const double replicate = price * demand_->replica_seconds[step_][need.vertex] / eagerness;
    return {home, replicate < send, std::min(replicate, send)};
  }

  /// Which of the cut's vertices cross it; the other edges go as partial sums.
  std::vector<bool> choose_crossing(const Cut& cut, const std::vector<Crossing>& crossings, double sides) const {
    if (!policy_->partial_sums || !work_->linear) return std::vector<bool>(crossings.size(), true);
    // Coarse whole weights keep the flow problem quick.
    constexpr double kUnitsPerRow = 8;
    constexpr double kMaxUnits = 4096;
    std::vector<double> sum_seconds(cut.rows.size(), kUnlimited);
    for (Index source = 0; source < cut.readers.rows(); ++source) {
      for (const Index row : cut.readers[source]) {
        sum_seconds[row] = std::min(sum_seconds[row], transfer_seconds(cut.sources[source].holder, rows_[cut.rows[row]].rank, sides));
      }
    }
    const double unit = std::max(std::ranges::min(sum_seconds) / kUnitsPerRow, std::numeric_limits<double>::min());
    const auto units = [&](double seconds) {
      return seconds == 0 ? 0 : static_cast<std::int32_t>(std::clamp((seconds / unit) + 0.5, 1.0, kMaxUnits));
    };
    std::vector<std::int32_t> left(crossings.size());
    std::vector<std::int32_t> right(sum_seconds.size());
    std::ranges::transform(crossings, left.begin(), units, &Crossing::seconds);
    std::ranges::transform(sum_seconds, right.begin(), units);
    return cover_left_side(cut.readers, std::move(left), std::move(right));
  }

  void serve_cut(const Cut& cut, const Group& readers, double sides, std::vector<Need>& on_holding_side,
                 std::vector<Need>& on_reading_side) {
    std::vector<Crossing> crossings;
    crossings.reserve(cut.sources.size());
    for (Index source = 0; source < cut.readers.rows(); ++source) crossings.push_back(cheapest_crossing(cut, source, readers, sides));
    const std::vector<bool> crosses = choose_crossing(cut, crossings, sides);

    for (Index source = 0; source < cut.readers.rows(); ++source) {
      if (!crosses[source]) continue;
      const Need& need = cut.sources[source];
      const Crossing& crossing = crossings[source];
      if (crossing.computed) hold(crossing.home, need.vertex);
      const Source there = crossing.computed ? Source::input(need.vertex) : carry(need.vertex, need.source, need.holder, crossing.home);
      for (const Index row : cut.readers[source]) on_reading_side.push_back({need.vertex, there, cut.rows[row], crossing.home});
    }

    const Csr summed = build_csr(count_of(cut.rows), [&](const auto& emit) {
      for (Index source = 0; source < cut.readers.rows(); ++source) {
        if (crosses[source]) continue;
        for (const Index row : cut.readers[source]) emit(row, source);
      }
    });
    for (Index row = 0; row < summed.rows(); ++row) {
      if (summed.degree(row) == 0) continue;
      const int collector = most_frequent(summed[row], row, [&](Index source) { return cut.sources[source].holder; });
      const int reader = rows_[cut.rows[row]].rank;
      const int first_hop = policy_->routes->next_hop(collector, reader);
      const Index sum = add_row(Row::kSum, collector, first_hop);
      add_term(cut.rows[row], carry(Row::kSum, Source::ghost(sum), first_hop, reader));
      for (const Index source : summed[row]) {
        on_holding_side.push_back(cut.sources[source]);
        on_holding_side.back().row = sum;
      }
    }
  }

  /// Sends a row along its route. A vertex goes to no rank twice, so routes that overlap share their hops.
  Source carry(Index vertex, Source source, int from, int to) {
    const bool is_vertex = vertex != Row::kSum;
    for (int rank = from; is_vertex && rank != to;) {
      rank = policy_->routes->next_hop(rank, to);
      if (ghost_of(rank, vertex) == kNone) continue;
      from = rank;
      source = Source::ghost(ghost_of(rank, vertex));
    }
    while (from != to) {
      const int next = policy_->routes->next_hop(from, to);
      const Index row = add_row(vertex, from, next);
      add_term(row, source);
      if (is_vertex) {
        ghosts_[next].resize(position_of_vertex_.size(), kNone);
        ghosts_[next][vertex] = row;
      }
      source = Source::ghost(row);
      from = next;
    }
    return source;
  }

  const Demand* demand_;
  const Policy* policy_;
  int step_;
  const StepWork* work_;
  std::vector<std::vector<std::int8_t>>* levels_;
  std::vector<Row> rows_;
  std::vector<std::pair<Index, Source>> terms_;
  std::vector<std::vector<Index>> ghosts_;  // [rank][vertex]: the row that brought it there
  std::vector<Index> position_of_vertex_;   // scratch for make_cut
  std::vector<Index> position_of_row_;
  Tally votes_;
};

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
      if (sent[stage][pair] > 0) load.flows.push_back({stage, static_cast<int>(pair / ranks), static_cast<int>(pair % ranks), sent[stage][pair]});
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

Demand::Demand(const Csr& whole_graph, const Workload& traced, std::vector<bool> outputs, const RankSpec& rates)
    : graph(&whole_graph), workload(&traced), wanted(std::move(outputs)), vertex_seconds(whole_graph.rows()) {
  const Index vertices = graph->rows();
  std::vector<float> readers(vertices, 1);
  for (const Index source : graph->columns) ++readers[source];
  for (int level = 0; level < traced.depth(); ++level) {
    std::vector<float> seconds(vertices, static_cast<float>(input_work(traced.steps[level]).seconds_on(rates)));
    for (Index vertex = 0; level > 0 && vertex < vertices; ++vertex) {
      const StepWork& step = traced.steps[level - 1];
      const std::vector<float>& below = replica_seconds.back();
      seconds[vertex] += below[vertex] + static_cast<float>(target_work(step, graph->degree(vertex)).seconds_on(rates));
      if (step.kept) continue;
      for (const Index source : (*graph)[vertex]) seconds[vertex] += below[source] / readers[source];
    }
    replica_seconds.push_back(std::move(seconds));
  }

  std::vector<bool> needed = wanted;
  for (int s = traced.depth() - 1; s >= 0; --s) {
    const std::vector<bool> targets = needed;
    for (Index vertex = 0; vertex < vertices; ++vertex) {
      if (!targets[vertex]) continue;
      vertex_seconds[vertex] += target_work(traced.steps[s], graph->degree(vertex)).seconds_on(rates);
      for (const Index source : (*graph)[vertex]) needed[source] = true;
    }
    const double input_seconds = input_work(traced.steps[s]).seconds_on(rates);
    for (Index vertex = 0; vertex < vertices; ++vertex) vertex_seconds[vertex] += needed[vertex] ? input_seconds : 0;
  }
}

Migration migrate(const Demand& demand, const Owners& owners, const Policy& policy) {
  const int steps = demand.workload->depth();
  const std::size_t ranks = policy.prices.size();
  Migration migration{std::vector(ranks, std::vector(owners.size(), Migration::kAbsent)), std::vector<StepMigration>(steps),
                      std::vector(steps, StepLoad{std::vector<RankLoad>(ranks)})};
  for (std::size_t vertex = 0; vertex < owners.size(); ++vertex) {
    if (demand.wanted[vertex]) migration.levels[owners[vertex]][vertex] = static_cast<std::int8_t>(steps);
  }
  for (int step = steps - 1; step >= 0; --step) {
    if (demand.workload->steps[step].kept) continue;
    migration.steps[step] = StepPlanner(demand, policy, step, migration.levels).plan(owners, migration.loads[step].ranks);
    assign_stages(migration.steps[step]);
    count_terms(migration.steps[step], migration.loads[step]);
  }
  count_rows(migration);
  return migration;
}

}  // namespace graft
