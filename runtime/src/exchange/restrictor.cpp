#include "runtime/src/exchange/restrictor.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "core/src/util/invariant.hpp"
#include "core/src/util/parallel.hpp"

namespace graft {
namespace {

void renumber_columns(Csr& terms, std::span<const Index> positions) {
  for (Index& column : terms.columns) column = positions[column];
}

/// The messages of the `kept` rows, which rise.
std::vector<Message> messages_of(std::span<const Message> messages, std::span<const Index> kept) {
  std::vector<Message> shorter;
  for (const Message& message : messages) {
    const auto first = static_cast<Index>(std::ranges::lower_bound(kept, message.first + 0) - kept.begin());
    const auto end = static_cast<Index>(std::ranges::lower_bound(kept, message.first + message.rows) - kept.begin());
    if (end > first) shorter.push_back({message.peer, LocalRow{first}, end - first, message.packing});
  }
  return shorter;
}

Step without_edges(const Step& planned, Index inputs, Index targets) {
  const Csr empty_rows{std::vector<std::int64_t>((planned.is_by_relation() ? 0 : targets) + 1)};
  return {.inputs = inputs,
          .targets = targets,
          .loops = planned.loops,
          .precomputed = planned.precomputed,
          .block = {empty_rows, empty_rows},
          .bundles = {std::vector<std::int64_t>(planned.bundles.offsets.size())},
          .kind = planned.kind};
}

void subtract_hidden(const EdgeFilter& filter, GlobalId target, Index relation, Index row, Degrees& degrees) {
  for (const HiddenEdge& edge : filter.hidden_into(target, relation)) {
    --degrees.counts[row];
    // Rounding must not leave a weight to a vertex without edges.
    if (!degrees.weights.empty())
      degrees.weights[row] = degrees.counts[row] > 0 ? degrees.weights[row] - edge.weight : 0;
  }
}

}  // namespace

/// A step's marked rows, whose terms still have the planned numbers.
struct Restrictor::MarkedStep {
  const EdgeFilter* filter = nullptr;
  bool is_sampled = false;
  Index targets = 0;
  Csr bundles;
  std::vector<Index> block_rows;
  std::vector<SummedEdges> block_sums;
  FilteredRows block;
  std::vector<Index> outgoing_rows;  // in rising order, as are the ghosts
  FilteredRows outgoing;
  std::vector<Index> ghosts;
};

Restrictor::Restrictor(RestrictedPlan plan, MarkMessages messages)
    : plan_(std::move(plan)),
      messages_(std::move(messages)),
      hops_(static_cast<int>(
          std::ranges::count(plan_.steps, StepKind::hop, [](const auto& one) { return one->step().kind; }))),
      positions_(std::max<std::size_t>(plan_.ids.size(), step(std::min(hops_, count_of(plan_.steps) - 1)).targets)) {
  if (plan_.complete_level >= 0 && !messages_.is_alone()) row_of_.emplace(plan_.ids);
  if (plan_.history != nullptr) {
    for (int hop = 0; hop < hops_; ++hop) dated_.emplace_back(step(hop), plan_.shard_rows, *plan_.history);
    return;
  }
  for (int hop = 0; hop < hops_; ++hop) summed_degrees_.push_back(find_summed_degrees(step(hop)));
  for (const int hop : plan_.steps_with_edge_features) edge_rows_.try_emplace(hop, step(hop), plan_.ids);
}

/// One row reads each partial sum, so its target's degree can travel back along the way that it comes.
std::vector<Index> Restrictor::find_summed_degrees(const Step& planned) const {
  const Exchange& exchange = planned.exchange;
  std::vector<Index> of_ghosts(exchange.ghosts.size());
  std::vector<Index> of_outgoing(exchange.summed_for.size());
  const auto pass_on = [&](std::span<const Index> ghosts, Index degree) {
    for (const Index ghost : ghosts) of_ghosts[ghost] = exchange.ghosts[ghost] == kPartialSum ? degree : 0;
  };
  for (Index row = 0; row < planned.block.ghost.rows(); ++row)
    pass_on(planned.block.ghost[row], planned.degrees.counts[row]);
  for (const Stage& stage : std::views::reverse(exchange.stages)) {
    messages_.send_back(stage, of_ghosts, of_outgoing);
    for (const Message& rows : stage.sends) {
      for (Index row = rows.first; row < rows.first + rows.rows; ++row)
        pass_on(exchange.outgoing.ghost[row], of_outgoing[row]);
    }
  }
  return of_outgoing;
}

Restriction Restrictor::operator()(PassScope scope) {
  assert_invariant(scope.moments.empty() == (plan_.history == nullptr), "a pass over a dated graph has its moments");
  std::vector<HiddenEdge>& hidden = scope.filter.hidden;
  if (scope.hides_edges) std::ranges::copy(messages_.of_others(hidden), std::back_inserter(hidden));
  std::ranges::sort(hidden);
  hidden.erase(std::ranges::unique(hidden).begin(), hidden.end());

  if (!scope.moments.empty()) scope.filter.moment = scope.moments.front();
  Restriction result = scope.moments.size() > 1 ? restrict_to_moments(scope) : restrict_to(scope.targets, scope);
  add_lookup(result);
  result.hidden = std::move(hidden);
  result.has_moments = !scope.moments.empty();
  return result;
}

Restriction Restrictor::restrict_to(std::span<const Index> targets, const PassScope& scope) {
  const int steps = count_of(plan_.steps);
  const bool has_pairs = hops_ < steps && step(hops_).kind == StepKind::pairs;
  Restriction result{.steps = std::vector<Step>(steps)};
  result.multiplicities.resize(steps);
  Marks wanted(step(has_pairs ? hops_ : hops_ - 1).targets);
  wanted.add(targets);
  if (!has_pairs) add_level(hops_, wanted, scope, result.rows);
  result.results = has_pairs ? wanted.rows() : result.rows;
  for (Index position = 0; const Index row : result.results) positions_[row] = position++;
  result.targets = pick(positions_, targets);

  for (int index = has_pairs ? hops_ : hops_ - 1; index >= 0; --index) {
    Marks inputs(step(index).inputs);
    MarkedStep marked = mark(index, index == hops_ ? result.results : result.rows, scope.filter, inputs);
    add_level(index, std::move(inputs), scope, result.rows);
    add_step(index, std::move(marked), result.rows, positions_, result);
  }
  if (plan_.history != nullptr) result.moments.assign(result.rows.size(), scope.filter.moment);
  return result;
}

Restriction Restrictor::restrict_to_moments(PassScope& scope) {
  const Csr places = build_csr(count_of(scope.moments), [&](const auto& emit) {
    for (Index place = 0; const Index moment : scope.moments_of_targets) emit(moment, place++);
  });
  std::vector<Restriction> parts;
  std::vector<Index> targets(scope.targets.size());
  for (Index moment = 0, results = 0; moment < places.rows(); ++moment) {
    scope.filter.moment = scope.moments[moment];
    const Restriction& part = parts.emplace_back(restrict_to(pick(scope.targets, places[moment]), scope));
    for (std::size_t at = 0; const Index place : places[moment]) targets[place] = results + part.targets[at++];
    results += count_of(part.results);
  }
  Restriction all = side_by_side(parts, hops_);
  all.targets = std::move(targets);
  return all;
}

Restriction Restrictor::block_of(int hop, Index first, Index end) {
  const int steps = count_of(plan_.steps);
  Restriction result{.steps = std::vector<Step>(steps)};
  result.multiplicities.resize(steps);
  Marks targets(step(hop).targets);
  for (Index row = first; row < end; ++row) targets.add(row);
  add_level(hop + 1, std::move(targets), {}, result.rows);
  result.results = result.rows;

  const EdgeFilter all;
  Marks inputs(step(hop).inputs);
  MarkedStep marked = mark(hop, result.rows, all, inputs);
  add_level(hop, std::move(inputs), {}, result.rows);
  add_step(hop, std::move(marked), result.rows, positions_, result);
  for (int index = 0; index < steps; ++index) {
    if (index == hop) continue;
    const Index rows = index < hop ? count_of(result.rows) : 0;
    result.steps[index] = without_edges(step(index), index == hop + 1 ? end - first : rows, rows);
    if (edge_rows_.contains(index)) result.edges[index] = {};
  }
  add_lookup(result);
  return result;
}

void Restrictor::add_lookup(Restriction& result) const {
  const int last = count_of(plan_.steps) - 1;
  if (step(last).kind != StepKind::lookup) return;
  const EdgeFilter all;
  Marks inputs(step(last).inputs);
  MarkedStep marked = mark(last, result.rows, all, inputs);
  result.learned_rows = inputs.rows();
  add_step(last, std::move(marked), result.learned_rows, positions_among(result.learned_rows, step(last).inputs),
           result);
}

Restrictor::MarkedStep Restrictor::mark(int index, std::span<const Index> targets, const EdgeFilter& filter,
                                        Marks& inputs) const {
  MarkedStep marked{.filter = &filter, .targets = count_of(targets)};
  if (step(index).precomputed) return marked;

  const StepFilter of_step(filter, step(index), plan_.ids, index, hops_);
  marked.is_sampled = of_step.samples();
  choose_block_rows(index, targets, marked);
  filter_rows(index, false, of_step, marked.block_rows, marked.block_sums, marked.block);
  mark_exchange(index, of_step, marked);
  inputs.add(marked.block.terms.local.columns);
  inputs.add(marked.outgoing.terms.local.columns);
  return marked;
}

SummedEdges Restrictor::sum_of(int index, bool is_outgoing, Index row, GlobalId target, Index relation,
                               double moment) const {
  if (index >= hops_ || target == kNoVertex) return {};
  if (!is_dated(index))
    return {target, relation, (is_outgoing ? summed_degrees_[index] : step(index).degrees.counts)[row]};
  const DatedGather& rows = is_outgoing ? dated_[index].outgoing : dated_[index].block;
  const auto [count, weight] = relation == kAllRelations
                                   ? plan_.history->degree_at(rows.targets[row], step(index).loops, moment)
                                   : plan_.history->degree_of_bundle(rows.bundles[row], moment);
  return {target, relation, count, weight};
}

void Restrictor::filter_rows(int index, bool is_outgoing, const StepFilter& filter, std::span<const Index> rows,
                             std::span<const SummedEdges> sums, FilteredRows& kept) const {
  if (!is_dated(index))
    return filter.append(is_outgoing ? step(index).exchange.outgoing : step(index).block, rows, sums, kept);
  filter.append(is_outgoing ? dated_[index].outgoing : dated_[index].block, *plan_.history,
                plan_.steps_with_edge_features.contains(index), rows, sums, kept);
}

std::vector<SummedEdges> Restrictor::sums_of_block(int index, std::span<const Index> rows,
                                                   std::span<const GlobalId> targets, double moment) const {
  constexpr std::int64_t kRowsInTask = 1024;
  const std::vector<std::int64_t>& starts = step(index).bundles.offsets;
  const bool by_relation = step(index).is_by_relation();
  std::vector<SummedEdges> sums(rows.size());
  for_each_in_parallel((std::ssize(rows) / kRowsInTask) + 1, std::ssize(rows) > kRowsInTask, [&](std::int64_t task) {
    const std::int64_t first = task * kRowsInTask;
    const std::int64_t end = std::min(std::ssize(rows), first + kRowsInTask);
    if (is_dated(index) && by_relation) {
      const EdgeHistory& edges = plan_.history->in;
      prefetch_rows(edges.sources, pick(dated_[index].block.bundles, rows.subspan(first, end - first)), edges.times);
    }
    for (std::int64_t at = first; at < end; ++at) {
      const Index relation = by_relation
                                 ? static_cast<Index>(std::ranges::upper_bound(starts, rows[at]) - starts.begin() - 1)
                                 : kAllRelations;
      sums[at] = sum_of(index, false, rows[at], targets[at], relation, moment);
    }
  });
  return sums;
}

void Restrictor::choose_block_rows(int index, std::span<const Index> targets, MarkedStep& marked) const {
  const Step& planned = step(index);
  const double moment = marked.filter->moment;
  if (!planned.is_by_relation()) {
    marked.block_rows.assign(targets.begin(), targets.end());
    marked.block_sums = planned.kind == StepKind::hop ? sums_of_block(index, targets, pick(plan_.ids, targets), moment)
                                                      : std::vector<SummedEdges>(targets.size());
    return;
  }

  const Csr& bundles_of_target = plan_.steps[index]->bundles_of_target();
  prefetch_rows(bundles_of_target, targets, bundles_of_target.columns);
  std::vector<Index> positions;
  std::vector<Index> bundles;
  for (Index position = 0; position < count_of(targets); ++position) {
    for (const Index bundle : bundles_of_target[targets[position]]) {
      bundles.push_back(bundle);
      positions.push_back(position);
    }
  }
  const std::vector<SummedEdges> sums =
      sums_of_block(index, bundles, pick(pick(plan_.ids, targets), positions), moment);
  marked.bundles = build_csr(planned.bundles.rows(), [&](const auto& emit) {
    for (Index at = 0; at < count_of(sums); ++at) {
      if (sums[at].degree > 0) emit(sums[at].relation, at);  // the others have no edges yet
    }
  });
  marked.block_rows = pick(bundles, marked.bundles.columns);
  marked.block_sums = pick(sums, marked.bundles.columns);
  renumber_columns(marked.bundles, positions);
}

void Restrictor::mark_exchange(int index, const StepFilter& filter, MarkedStep& marked) const {
  const Exchange& exchange = step(index).exchange;
  const auto sums_of = [&](std::span<const Index> rows) {
    std::vector<SummedEdges> sums(rows.size());
    for (std::size_t at = 0; index < hops_ && at < rows.size(); ++at) {
      const Index relation = exchange.summed_relations.empty() ? kAllRelations : exchange.summed_relations[rows[at]];
      sums[at] = sum_of(index, true, rows[at], exchange.summed_for[rows[at]], relation, marked.filter->moment);
    }
    return sums;
  };

  Marks ghosts(count_of(exchange.ghosts));
  ghosts.add(marked.block.terms.ghost.columns);
  std::vector<FilteredRows> of_stages;
  for (const Stage& stage : std::views::reverse(exchange.stages)) {
    const std::vector<Index> rows = messages_.send_back(stage, ghosts);
    filter_rows(index, true, filter, rows, sums_of(rows), of_stages.emplace_back());
    ghosts.add(of_stages.back().terms.ghost.columns);
    marked.outgoing_rows.insert(marked.outgoing_rows.begin(), rows.begin(), rows.end());
  }
  for (const FilteredRows& rows : std::views::reverse(of_stages)) marked.outgoing.append(rows);
  marked.ghosts = ghosts.rows();
}

void Restrictor::mark_owners(int level, const PassScope& scope, Marks& rows) const {
  const bool of_all = scope.has_whole_statistics;
  for (Index row = 0; of_all && row < rows_at(level); ++row) {
    const bool is_there =
        plan_.history == nullptr || plan_.history->vertex_times[plan_.shard_rows[row]] <= scope.filter.moment;
    if (plan_.owned[row] != 0 && is_there) rows.add(row);
  }
  if (of_all || !row_of_) return;

  std::vector<Index> replicas;
  for (const Index row : rows.rows()) {
    if (plan_.owned[row] == 0) replicas.push_back(static_cast<Index>(to_integer(plan_.ids[row])));
  }
  for (const Index vertex : messages_.of_others(replicas)) {
    if (const Index row = (*row_of_)(vertex); row >= 0 && plan_.owned[row] != 0) rows.add(row);
  }
}

void Restrictor::add_level(int level, Marks marked, const PassScope& scope, std::vector<Index>& rows) {
  marked.add(rows);
  if (level <= plan_.complete_level) mark_owners(level, scope, marked);
  marked.remove(rows);
  for (const Index row : marked.rows()) {
    positions_[row] = count_of(rows);
    rows.push_back(row);
  }
}

void Restrictor::add_step(int index, MarkedStep marked, std::span<const Index> inputs, std::span<const Index> positions,
                          Restriction& result) const {
  const Step& planned = step(index);
  Step& made = result.steps[index] = {.inputs = count_of(inputs),
                                      .targets = marked.targets,
                                      .loops = planned.loops,
                                      .precomputed = planned.precomputed,
                                      .block = std::move(marked.block.terms),
                                      .bundles = std::move(marked.bundles),
                                      .kind = planned.kind,
                                      .splits_targets = planned.splits_targets};
  const Exchange& whole = planned.exchange;
  made.exchange = {.outgoing = std::move(marked.outgoing.terms),
                   .ghosts = pick(whole.ghosts, marked.ghosts),
                   .summed_for = pick(whole.summed_for, marked.outgoing_rows),
                   .summed_relations = pick(whole.summed_relations, marked.outgoing_rows)};
  for (const Stage& stage : whole.stages)
    made.exchange.stages.push_back(
        {messages_of(stage.sends, marked.outgoing_rows), messages_of(stage.receives, marked.ghosts)});

  const std::vector<Index> ghost_positions = positions_among(marked.ghosts, count_of(whole.ghosts));
  for (Gather* terms : {&made.block, &made.exchange.outgoing}) {
    renumber_columns(terms->local, positions);
    renumber_columns(terms->ghost, ghost_positions);
  }
  if (planned.kind != StepKind::hop || planned.precomputed) return;

  made.degrees = find_degrees(index, marked, inputs);
  if (is_dated(index) && plan_.steps_with_edge_features.contains(index))
    result.dated_edges[index] = {std::move(marked.block.edges), std::move(marked.outgoing.edges)};
  if (marked.is_sampled)
    result.multiplicities[index] = {std::move(marked.block.multiplicities), std::move(marked.outgoing.multiplicities)};
  if (edge_rows_.contains(index)) result.edges[index] = find_edges(index, marked, made, inputs);
}

Degrees Restrictor::find_degrees(int index, const MarkedStep& marked, std::span<const Index> inputs) const {
  const Step& planned = step(index);
  const std::span<const Index> rows = planned.is_by_relation() ? marked.block_rows : inputs;
  if (!is_dated(index)) {
    Degrees degrees{pick(planned.degrees.counts, rows), pick(planned.degrees.weights, rows)};
    for (Index row = 0; !marked.filter->hidden.empty() && row < count_of(rows); ++row) {
      const SummedEdges sum = planned.is_by_relation() ? marked.block_sums[row] : SummedEdges{plan_.ids[inputs[row]]};
      subtract_hidden(*marked.filter, sum.target, sum.relation, row, degrees);
    }
    return degrees;
  }

  Degrees degrees;
  const auto add = [&](Index count, float weight) {
    degrees.counts.push_back(count);
    if (plan_.history->weighs_edges) degrees.weights.push_back(weight);
  };
  for (const SummedEdges& sum : marked.block_sums) add(sum.degree, sum.weight);
  for (const Index row : rows.subspan(marked.block_sums.size())) {
    const auto [count, weight] = plan_.history->degree_at(plan_.shard_rows[row], planned.loops, marked.filter->moment);
    add(count, weight);
  }
  return degrees;
}

/// A row keeps its edges in their order.
std::vector<Index> Restrictor::find_edges(int index, const MarkedStep& marked, const Step& restricted,
                                          std::span<const Index> inputs) const {
  const std::vector<GlobalId> ids = pick(plan_.ids, inputs);
  const EdgeRows kept(restricted, ids);
  const EdgeRows& all = edge_rows_.at(index);
  const std::span<const Index> pieces = std::span(all.origins).subspan(all.own_rows);

  std::vector<Index> edges;
  for (Index row = 0; row < kept.sources.rows(); ++row) {
    const Index origin = kept.origins[row];
    const auto planned_row =
        row < kept.own_rows
            ? marked.block_rows[origin]
            : all.own_rows + (std::ranges::lower_bound(pieces, marked.outgoing_rows[origin]) - pieces.begin());
    auto edge = static_cast<Index>(all.sources.offsets[planned_row]);
    for (const Index source : kept.sources[row]) {
      while (all.id_of(all.sources.columns[edge], plan_.ids) != kept.id_of(source, ids)) ++edge;
      edges.push_back(edge++);
    }
  }
  return edges;
}

}  // namespace graft
