#include "runtime/src/exchange/edge_filter.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/src/graph/degrees.hpp"
#include "core/src/graph/row_finder.hpp"
#include "core/src/util/parallel.hpp"

namespace graft {

std::vector<float> degrees_among(std::span<const HiddenEdge> edges, std::span<const GlobalId> vertices) {
  const RowFinder row_of(vertices);
  std::vector<float> table(vertices.size() * DegreeTable::kColumns);
  const auto add = [&](Index vertex, DegreeTable::Column count, float weight) {
    const std::int64_t row = row_of(vertex);
    if (row < 0) return;
    table[(row * DegreeTable::kColumns) + count] += 1;
    table[(row * DegreeTable::kColumns) + count + 1] += weight;
  };
  for (const HiddenEdge& edge : edges) {
    if (edge.relation != kAllRelations) continue;
    add(edge.target, DegreeTable::kIn, edge.weight);
    add(edge.source, DegreeTable::kOut, edge.weight);
  }
  return table;
}

std::span<const HiddenEdge> EdgeFilter::hidden_into(GlobalId target, Index relation) const {
  return std::ranges::equal_range(hidden, std::pair(static_cast<Index>(to_integer(target)), relation), {},
                                  [](const HiddenEdge& edge) { return std::pair(edge.target, edge.relation); });
}

void FilteredRows::append(const FilteredRows& more) {
  append_rows(more.terms.local, terms.local);
  append_rows(more.terms.ghost, terms.ghost);
  append_rows(more.edges.local, edges.local);
  append_rows(more.edges.ghost, edges.ghost);
  std::ranges::copy(more.multiplicities, std::back_inserter(multiplicities));
}

StepFilter::StepFilter(const EdgeFilter& filter, const Step& step, std::span<const GlobalId> input_ids, int hop,
                       int hops)
    : filter_(&filter),
      step_(&step),
      input_ids_(input_ids),
      fanout_(fanout_of(filter.fanouts, hop, hops)),
      key_(mix(filter.seed, hop)) {}

void StepFilter::append(const Gather& terms, std::span<const Index> rows, std::span<const SummedEdges> sums,
                        FilteredRows& kept) const {
  append({&terms.local, input_ids_}, rows, sums, kept.terms.local, kept.edges.local);
  append({&terms.ghost, step_->exchange.ghosts}, rows, sums, kept.terms.ghost, kept.edges.ghost);
  add_multiplicities(sums, kept);
}

void StepFilter::append(const DatedGather& terms, const ShardHistory& history, bool wants_edges,
                        std::span<const Index> rows, std::span<const SummedEdges> sums, FilteredRows& kept) const {
  append({&terms.terms.local, input_ids_, &history, terms.local_edges, terms.targets, wants_edges}, rows, sums,
         kept.terms.local, kept.edges.local);
  append({&terms.terms.ghost, step_->exchange.ghosts, &history, terms.ghost_edges, terms.targets, wants_edges}, rows,
         sums, kept.terms.ghost, kept.edges.ghost);
  add_multiplicities(sums, kept);
}

void StepFilter::add_multiplicities(std::span<const SummedEdges> sums, FilteredRows& kept) const {
  for (const SummedEdges& sum : sums.first(samples() ? sums.size() : 0))
    kept.multiplicities.push_back(sample_of(sum).multiplicity());
}

void StepFilter::append(const Terms& terms, std::span<const Index> rows, std::span<const SummedEdges> sums, Csr& kept,
                        Csr& edges) const {
  constexpr std::int64_t kEntriesInTask = 1 << 15;
  constexpr std::int64_t kEntriesLikeRow = 16;  // finding a row takes as long
  if (terms.columns->entries() == 0) {
    kept.offsets.resize(kept.offsets.size() + rows.size(), kept.entries());
    if (terms.wants_edges) edges.offsets = kept.offsets;
    return;
  }
  std::vector<std::size_t> starts{0};
  std::int64_t entries = 0;
  for (std::size_t at = 0; at < rows.size(); ++at) {
    entries += kEntriesLikeRow + sums[at].degree;
    if (entries >= kEntriesInTask * std::ssize(starts) || at + 1 == rows.size()) starts.push_back(at + 1);
  }

  std::vector<OwnCacheLines<std::array<Csr, 2>>> parts(starts.size() - 1);
  for_each_in_parallel(std::ssize(parts), parts.size() > 1, [&](std::int64_t part) {
    const std::span<const Index> own = rows.subspan(starts[part], starts[part + 1] - starts[part]);
    prefetch_rows(*terms.columns, own, terms.columns->columns, terms.edges);
    for (const Index row : own.first(terms.history != nullptr ? own.size() : 0)) {
      if (terms.columns->degree(row) > 0)
        __builtin_prefetch(terms.history->in.times.data() + std::max(0, terms.edges[terms.columns->offsets[row]]));
    }
    for (std::size_t at = starts[part]; at < starts[part + 1]; ++at)
      append_row(terms, rows[at], sums[at], parts[part].value[0], parts[part].value[1]);
  });
  for (const auto& part : parts) {
    append_rows(part.value[0], kept);
    append_rows(part.value[1], edges);
  }
}

void StepFilter::append_row(const Terms& terms, Index row, const SummedEdges& sum, Csr& kept, Csr& edges) const {
  const std::span<const GlobalId> ids = terms.ids;
  const ShardHistory* const history = terms.history;
  const std::int64_t first = terms.columns->offsets[row];
  std::span<const Index> columns = (*terms.columns)[row];
  if (history != nullptr) {
    const std::span<const Index> own = terms.edges.subspan(first, columns.size());
    const auto is_there = [&](Index edge) { return edge < 0 || history->in.times[edge] <= filter_->moment; };
    columns = columns.first(std::ranges::partition_point(own, is_there) - own.begin());
  }
  const auto weight_of = [&](std::int64_t entry) {
    if (history == nullptr) return terms.columns->weights[entry];
    const Index edge = terms.edges[entry];
    if (edge == DatedGather::kAddedLoop) return history->weight_of_added_loop(terms.targets[row], filter_->moment);
    return edge == DatedGather::kNoEdge ? 1 : history->weight_at(history->in, edge, filter_->moment);
  };

  const auto keep_where = [&](const auto& is_kept) {
    const bool is_weighted = history != nullptr ? history->weighs_edges : !terms.columns->weights.empty();
    for (std::int64_t at = 0; (is_weighted || terms.wants_edges) && at < std::ssize(columns); ++at) {
      if (!is_kept(columns[at])) continue;
      if (is_weighted) kept.weights.push_back(weight_of(first + at));
      if (terms.wants_edges) edges.columns.push_back(terms.edges[first + at]);
    }
    if (terms.wants_edges) edges.end_row();
    // Without a branch, which a sample would mostly mispredict.
    std::size_t end = kept.columns.size();
    kept.columns.resize(end + columns.size());
    for (const Index column : columns) {
      kept.columns[end] = column;
      end += is_kept(column) ? 1 : 0;
    }
    kept.columns.resize(end);
    kept.end_row();
  };

  const NeighbourSample sample = sample_of(sum);
  const std::span hidden = filter_->hidden_into(sum.target, sum.relation);
  if (sample.keeps_all() && hidden.empty()) return keep_where([](Index) { return true; });

  // A partial sum is filtered where it is formed.
  const GlobalId loop = step_->loops == SelfLoops::add ? sum.target : kPartialSum;
  const auto is_sampled = [ids, sample, loop](Index column) {
    return ids[column] == kPartialSum || ids[column] == loop || sample.keeps(ids[column]);
  };
  if (hidden.empty()) return keep_where(is_sampled);
  keep_where([&](Index column) {
    return is_sampled(column) && !std::ranges::binary_search(hidden, to_integer(ids[column]), {}, &HiddenEdge::source);
  });
}

}  // namespace graft
