#include "partition/src/migration/step_planner.hpp"

#include <omp.h>

#include <algorithm>
#include <deque>
#include <ranges>

#include "core/src/graph/tally.hpp"
#include "core/src/util/hash.hpp"
#include "core/src/util/parallel.hpp"
#include "partition/src/migration/vertex_cover.hpp"

namespace graft {
namespace {

constexpr Index kNone = -1;
constexpr std::size_t kLeastParallelNeeds = 20'000;
constexpr std::size_t kMostRanksAsked = 16;

/// An edge that still has to reach its row, which is formed on `reader`. `holder` has the edge's vertex as `source`.
struct Need {
  Index vertex;
  Source source;
  Index row;
  std::int16_t holder;
  std::int16_t reader;
};

/// How a vertex gets to the reading side of a cut: to which rank, and what that adds to the epoch.
struct Crossing {
  int home = 0;
  bool computed = false;  // there, rather than sent there
  double seconds = 0;
};

/// The needs that cross from one child of a group to another, as a bipartite graph of vertices and the rows that read
/// them.
struct Cut {
  int holding_side = 0;
  int reading_side = 0;
  std::vector<Need> needs;    // until it is decided
  std::vector<Need> sources;  // one need of each vertex
  std::vector<Need> rows;     // one need of each row
  Csr readers;                // for each source, positions in `rows`
  std::vector<Crossing> crossings;
  std::vector<bool> crosses;  // by source; the edges of the others go as partial sums
};

/// One thread's scratch space.
class CutMaker {
 public:
  explicit CutMaker(Index ranks) : votes_(ranks) {}

  void make(Cut& cut, Index vertices, Index rows) {
    std::vector<Need> needs = std::move(cut.needs);
    source_of_.resize(vertices, kNone);
    row_of_.resize(rows, kNone);
    const auto number = [](Index& position, const Need& need, std::vector<Need>& distinct) {
      if (position == kNone) {
        position = count_of(distinct);
        distinct.push_back(need);
      }
      return position;
    };
    for (Need& need : needs) {
      need = {number(source_of_[need.vertex], need, cut.sources), need.source,
              number(row_of_[need.row], need, cut.rows)};
    }
    cut.readers = build_csr(count_of(cut.sources), [&](const auto& emit) {
      for (const Need& need : needs) emit(need.vertex, need.row);
    });
    for (const Need& need : cut.sources) source_of_[need.vertex] = kNone;
    for (const Need& need : cut.rows) row_of_[need.row] = kNone;
  }

  /// The rank that `rank_of` names most often. Ties go by a hash, so that no rank collects them.
  int most_frequent(std::span<const Index> items, std::uint64_t salt, const auto& rank_of) {
    const int first = rank_of(items.front());
    if (std::ranges::all_of(items, [&](Index item) { return rank_of(item) == first; })) return first;
    for (const Index item : items) votes_.add(rank_of(item), 1);
    const int best =
        std::ranges::max(votes_.keys(), {}, [&](Index rank) { return std::pair(votes_[rank], mix(salt, rank)); });
    votes_.clear();
    return best;
  }

 private:
  std::vector<Index> source_of_;  // each vertex
  std::vector<Index> row_of_;
  Tally votes_;
};

/// What one row takes on a slow link, forward and backward, on the cheaper side of its product.
double travelling_bytes(const StepWork& work, Traffic PassWork::* kind, Compression form) {
  const auto [forward, backward] = work.sent_first.value_or(std::array{work.forward, work.backward});
  const double bytes = (forward.*kind).packed_as(form) + (backward.*kind).packed_as(form);
  // Rows that are constant cross only in the first pass, and should still be few.
  return std::max(work.by_relation ? 1.0 : 0, bytes);
}

/// Plans one step, from the root of the groups down. At each cut an edge is served either by bringing its vertex to one
/// rank of the reading side, or by summing into a row on one rank of the holding side. What is left of the edge then
/// lies within one side, and is served in the same way one level down.
class StepPlanner {
 public:
  /// The step's inputs are at the level `step` of `levels`. In a lookup, each vertex that a rank holds in `readers`
  /// reads its own learned row.
  StepPlanner(const Demand& demand, const Policy& policy, const StepWork& work, int step, Levels& levels,
              const Levels& readers)
      : demand_(&demand),
        policy_(&policy),
        step_(step),
        work_(&work),
        levels_(&levels),
        readers_(&readers),
        ghosts_(levels.size(), VertexMap<Index>(demand.graph->rows())),
        read_by_owner_(demand.graph->rows()),
        side_of_(levels.size()),
        makers_(omp_get_max_threads(), {CutMaker(count_of(levels))}),
        vertex_bytes_(work.marked.inputs * travelling_bytes(work, &PassWork::of_vertex, demand.workload->compression)),
        sum_bytes_(work.marked.edges_into_targets *
                   travelling_bytes(work, &PassWork::of_sum, demand.workload->compression)) {}

  StepMigration plan(const Owners& owners, std::vector<RankLoad>& loads) {
    const std::vector<int>& ranks = policy_->groups->ranks;
    std::vector<std::vector<Need>> needs(ranks.size());
    std::vector<std::vector<Row>> targets(ranks.size());
    for_each_in_parallel(std::ssize(ranks), owners.size() > kLeastParallelNeeds, [&](std::int64_t i) {
      if (work_->kind == StepKind::lookup) {
        find_lookups(owners, ranks[i], targets[i], needs[i], loads[ranks[i]]);
      } else {
        find_needs(owners, ranks[i], targets[i], needs[i], loads[ranks[i]]);
      }
    });
    for (Index vertex = 0; vertex < count_of(owners); ++vertex) {
      if (read_by_owner_[vertex] != 0) hold(owners[vertex], vertex);
    }
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      for (Need& need : needs[i]) need.row += count_of(rows_);
      for (const Row& target : targets[i]) add_row(target.vertex, ranks[i], Row::kNowhere, target.target);
    }
    serve(*policy_->groups, std::move(needs));
    StepMigration result{std::move(rows_)};
    result.terms = build_csr(count_of(result.rows), [&](const auto& emit) {
      for (const auto& [row, source] : terms_) emit(row, source.code());
    });
    return result;
  }

 private:
  bool holds(int rank, Index vertex) const { return (*levels_)[rank][vertex] >= step_; }
  void hold(int rank, Index vertex) {
    if (!holds(rank, vertex)) (*levels_)[rank].set(vertex, static_cast<std::int8_t>(step_));
  }
  Index ghost_of(int rank, Index vertex) const { return ghosts_[rank][vertex]; }

  Index add_row(Index vertex, int rank, int to, Index target = Row::kSum) {
    rows_.push_back({vertex, static_cast<std::int16_t>(rank), static_cast<std::int16_t>(to), 0, target});
    return count_of(rows_) - 1;
  }

  void add_term(Index row, Source source) {
    if (!source.is_ghost()) hold(rows_[row].rank, source.index());
    terms_.emplace_back(row, source);
  }

  /// Lists a rank's targets or bundles that have needs, and those needs, and counts its other edges.
  void find_needs(std::span<const std::int16_t> owners, int rank, std::vector<Row>& targets, std::vector<Need>& needs,
                  RankLoad& load) {
    const VertexMap<std::int8_t>& levels = (*levels_)[rank];
    std::uint8_t* const is_read = read_by_owner_.data();
    std::int64_t edges = 0;
    const auto add_sum = [&](Index vertex, Index sum, std::span<const Index> sources) {
      const std::size_t before = needs.size();
      for (const Index source : sources) {
        if (owners[source] == rank) {
          is_read[source] = 1;
        } else if (!is_plainly_local(rank, owners[source], levels[source], step_)) {
          needs.push_back(
              {source, Source::input(source), count_of(targets), owners[source], static_cast<std::int16_t>(rank)});
        }
      }
      if (needs.size() > before) targets.push_back({.vertex = vertex, .target = sum});
      edges += std::ssize(sources) + (work_->loops == SelfLoops::add ? 1 : 0);
    };

    const Csr& graph = demand_->graph_of(step_);
    const RelationEdges& typed = demand_->typed->edges;
    levels.for_each([&](Index target, int level) {
      if (level <= step_) return;
      if (!work_->by_relation) return add_sum(target, target, graph[target]);
      for (Index bundle = typed.first_bundle(target); bundle < typed.first_bundle(target + 1); ++bundle)
        add_sum(target, bundle, typed.sources[bundle]);
      load.bundles += typed.relations.degree(target);
    });
    load.local_edges = static_cast<double>(edges - std::ssize(needs));
  }

  void find_lookups(const Owners& owners, int rank, std::vector<Row>& targets, std::vector<Need>& needs,
                    RankLoad& load) const {
    (*readers_)[rank].for_each([&](Index vertex, int) {
      ++load.targets;
      if (owners[vertex] == rank) {
        ++load.local_edges;
        return;
      }
      needs.push_back(
          {vertex, Source::input(vertex), count_of(targets), owners[vertex], static_cast<std::int16_t>(rank)});
      targets.push_back({.vertex = vertex, .target = vertex});
    });
  }

  /// Sorts the needs into the cuts that have any, and leaves the rest to the side that they lie `within`.
  std::vector<Cut> find_cuts(const Group& group, std::vector<std::vector<Need>> lists,
                             std::vector<std::vector<Need>>& within) {
    const int sides = count_of(group.children);
    for (int side = 0; side < sides; ++side) {
      for (const int rank : group.children[side].ranks) side_of_[rank] = side;
    }
    const auto pair_of = [&](const Need& need) { return (side_of_[need.holder] * sides) + side_of_[need.reader]; };
    std::vector<std::size_t> counts(static_cast<std::size_t>(sides) * sides);
    for (const std::vector<Need>& list : lists) {
      for (const Need& need : list) ++counts[pair_of(need)];
    }

    std::vector<Cut> cuts;
    cuts.reserve(counts.size() - std::ranges::count(counts, 0));
    std::vector<std::vector<Need>*> list_of(counts.size());
    for (int pair = 0; pair < count_of(counts); ++pair) {
      if (counts[pair] == 0) continue;
      const int holding = pair / sides;
      const int reading = pair % sides;
      list_of[pair] = holding == reading ? &within[holding] : &cuts.emplace_back(Cut{holding, reading}).needs;
      list_of[pair]->reserve(counts[pair]);
    }
    for (std::vector<Need>& list : lists) {
      for (const Need& need : std::exchange(list, {})) list_of[pair_of(need)]->push_back(need);
    }
    return cuts;
  }

  void serve(const Group& group, std::vector<std::vector<Need>> lists) {
    std::vector<std::vector<Need>> within(group.children.size());
    std::vector<Cut> cuts = find_cuts(group, std::move(lists), within);
    std::size_t count = 0;
    for (const Cut& cut : cuts) count += cut.needs.size();

    const double links = policy_->routes->links_at_once(count_of(within), count_of(policy_->groups->ranks));

    // The cuts are decided side by side and carried out in order, so the plan does not depend on the number of threads.
    for_each_in_parallel(std::ssize(cuts), count > kLeastParallelNeeds,
                         [&](std::int64_t i) { decide(cuts[i], group.children[cuts[i].reading_side], links); });

    for (Cut& decided : cuts) {
      const Cut cut = std::move(decided);
      bring_vertices(cut, within[cut.reading_side]);
      send_sums(cut, within[cut.holding_side]);
    }
    cuts = {};
    for (std::size_t side = 0; side < within.size(); ++side) {
      std::vector<std::vector<Need>> below(1);
      below.front() = std::move(within[side]);
      if (!below.front().empty()) serve(group.children[side], std::move(below));
    }
  }

  double transfer_seconds(double bytes, int from, int to, double links) const {
    return bytes * policy_->routes->seconds_per_byte(from, to) / links;
  }

  void decide(Cut& cut, const Group& readers, double links) {
    CutMaker& maker = makers_[omp_get_thread_num()].value;
    maker.make(cut, demand_->graph->rows(), count_of(rows_));
    cut.crossings.reserve(cut.sources.size());
    for (Index source = 0; const Need& need : cut.sources) {
      const std::span<const Index> rows = cut.readers[source++];
      const auto reader_of = [&](Index row) { return cut.rows[row].reader; };
      const int home = maker.most_frequent(rows, need.vertex, reader_of);
      // The vertex may be on that side already. Of many ranks, only those that read it are asked.
      cut.crossings.push_back(readers.ranks.size() <= kMostRanksAsked
                                  ? cheapest_crossing(need, home, readers.ranks, links)
                                  : cheapest_crossing(need, home, rows | std::views::transform(reader_of), links));
    }
    const bool takes_sums = policy_->partial_sums && work_->takes_sums && (work_->linear || policy_->splits_edge_steps);
    cut.crosses = takes_sums ? cover(cut, links) : std::vector<bool>(cut.sources.size(), true);
  }

  /// The traffic for a replica's learned rows, relative to that for sending its own row.
  double lookups_in_sends(Index vertex) const {
    if (demand_->replica_lookups.empty() || work_->forward.row_bytes == 0) return 0;
    return demand_->replica_lookups[step_][vertex] * demand_->lookup_bytes / work_->forward.row_bytes;
  }

  Crossing cheapest_crossing(const Need& need, int home, const auto& asked, double links) const {
    const auto is_there = [&](int rank) { return holds(rank, need.vertex) || ghost_of(rank, need.vertex) != kNone; };
    if (is_there(home)) return {home, holds(home, need.vertex), 0};
    if (const auto other = std::ranges::find_if(asked, is_there); other != asked.end()) {
      return {*other, holds(*other, need.vertex), 0};
    }
    const double send = transfer_seconds(vertex_bytes_, need.holder, home, links);
    const double eagerness = policy_->eagerness[step_];
    if (eagerness == 0 || work_->kind == StepKind::lookup) return {home, false, send};
    double price = policy_->prices[home];
    // If the holder would compute the vertex for other ranks alone, a replica partly moves work instead of adding it.
    if (!need.source.is_ghost() && !holds(need.holder, need.vertex)) price /= 2;
    const double replicate =
        ((price * demand_->replica_seconds[step_][need.vertex]) + (lookups_in_sends(need.vertex) * send)) / eagerness;
    return {home, replicate < send, std::min(replicate, send)};
  }

  /// The cheapest mix of vertices that cross and rows that get a partial sum.
  std::vector<bool> cover(const Cut& cut, double links) const {
    // Coarse whole weights keep the flow problem quick.
    constexpr double kUnitsPerRow = 12;
    constexpr double kMaxUnits = 4096;
    const auto sum_seconds = [&](const Need& need) {
      return transfer_seconds(sum_bytes_, need.holder, need.reader, links);
    };
    std::vector<double> of_rows(cut.rows.size());
    std::ranges::transform(cut.rows, of_rows.begin(), sum_seconds);
    const double unit = std::max(std::ranges::min(of_rows) / kUnitsPerRow, std::numeric_limits<double>::min());
    const auto units = [&](double seconds) {
      return seconds == 0 ? 0 : static_cast<std::int32_t>(std::clamp((seconds / unit) + 0.5, 1.0, kMaxUnits));
    };
    std::vector<std::int32_t> left(cut.crossings.size());
    std::vector<std::int32_t> right(cut.rows.size());
    std::ranges::transform(cut.crossings, left.begin(), units, &Crossing::seconds);
    std::ranges::transform(of_rows, right.begin(), units);
    return cover_left_side(cut.readers, std::move(left), std::move(right));
  }

  /// Serves what is left of an edge, or leaves it to the level below.
  void pass_down(Need need, int holder, int reader, std::vector<Need>& below) {
    need.holder = static_cast<std::int16_t>(holder);
    need.reader = static_cast<std::int16_t>(reader);
    if (holder == reader) {
      add_term(need.row, need.source);
    } else {
      below.push_back(need);
    }
  }

  void bring_vertices(const Cut& cut, std::vector<Need>& on_reading_side) {
    for (Index source = 0; source < cut.readers.rows(); ++source) {
      if (!cut.crosses[source]) continue;
      const Need& need = cut.sources[source];
      const Crossing& crossing = cut.crossings[source];
      if (crossing.computed) hold(crossing.home, need.vertex);
      const Source there = crossing.computed ? Source::input(need.vertex)
                                             : carry({.vertex = need.vertex}, need.source, need.holder, crossing.home);
      for (const Index row : cut.readers[source]) {
        pass_down({need.vertex, there, cut.rows[row].row}, crossing.home, cut.rows[row].reader, on_reading_side);
      }
    }
  }

  void send_sums(const Cut& cut, std::vector<Need>& on_holding_side) {
    const Csr summed = build_csr(count_of(cut.rows), [&](const auto& emit) {
      for (Index source = 0; source < cut.readers.rows(); ++source) {
        if (cut.crosses[source]) continue;
        for (const Index row : cut.readers[source]) emit(row, source);
      }
    });
    for (Index row = 0; row < summed.rows(); ++row) {
      if (summed.degree(row) == 0) continue;
      const int collector = makers_.front().value.most_frequent(
          summed[row], row, [&](Index source) { return cut.sources[source].holder; });
      const int reader = cut.rows[row].reader;
      const int first_hop = policy_->routes->next_hop(collector, reader);
      const Index target = rows_[cut.rows[row].row].target;
      const Index sum = add_row(Row::kSum, collector, first_hop, target);
      add_term(cut.rows[row].row, carry({.target = target}, Source::ghost(sum), first_hop, reader));
      for (const Index source : summed[row]) {
        const Need& need = cut.sources[source];
        pass_down({need.vertex, need.source, sum}, need.holder, collector, on_holding_side);
      }
    }
  }

  /// Sends a row along its route. A vertex goes to no rank twice, so routes that overlap share their hops.
  Source carry(const Row& carried, Source source, int from, int to) {
    const Index vertex = carried.vertex;
    const bool is_vertex = vertex != Row::kSum;
    for (int rank = from; is_vertex && rank != to;) {
      rank = policy_->routes->next_hop(rank, to);
      if (ghost_of(rank, vertex) == kNone) continue;
      from = rank;
      source = Source::ghost(ghost_of(rank, vertex));
    }
    while (from != to) {
      const int next = policy_->routes->next_hop(from, to);
      const Index row = add_row(vertex, from, next, carried.target);
      add_term(row, source);
      if (is_vertex) ghosts_[next].set(vertex, row);
      source = Source::ghost(row);
      from = next;
    }
    return source;
  }

  const Demand* demand_;
  const Policy* policy_;
  int step_;
  const StepWork* work_;
  Levels* levels_;
  const Levels* readers_;
  std::vector<Row> rows_;
  std::deque<std::pair<Index, Source>> terms_;
  std::vector<VertexMap<Index>> ghosts_;  // [rank][vertex]: the row that brought it there
  std::vector<std::uint8_t> read_by_owner_;
  std::vector<int> side_of_;                     // each rank, in the group that is being cut
  std::vector<OwnCacheLines<CutMaker>> makers_;  // by thread
  double vertex_bytes_;
  double sum_bytes_;
};

}  // namespace

StepMigration plan_step(const Demand& demand, const Owners& owners, const Policy& policy, int step, Levels& levels,
                        std::vector<RankLoad>& loads) {
  const StepWork& work = demand.workload->steps[step];
  if (work.kind != StepKind::lookup) return StepPlanner(demand, policy, work, step, levels, levels).plan(owners, loads);

  Levels with_owners(levels.size(), VertexMap<std::int8_t>(owners.size()));
  for (Index vertex = 0; vertex < count_of(owners); ++vertex) {
    with_owners[owners[vertex]].set(vertex, 0);
    ++loads[owners[vertex]].inputs;
  }
  return StepPlanner(demand, policy, work, 0, with_owners, levels).plan(owners, loads);
}

}  // namespace graft
