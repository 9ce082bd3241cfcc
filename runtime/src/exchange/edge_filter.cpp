#include "runtime/src/exchange/edge_filter.hpp"

#include <algorithm>
#include <utility>

#include "core/src/graph/degrees.hpp"
#include "core/src/graph/row_finder.hpp"
#include "core/src/util/parallel.hpp"

namespace graft {
namespace {

void append_rows(const Csr& rows, Csr& to) {
  const std::int64_t before = to.entries();
  for (const std::int64_t end : std::span(rows.offsets).subspan(1)) to.offsets.push_back(before + end);
  to.columns.insert(to.columns.end(), rows.columns.begin(), rows.columns.end());
  to.weights.insert(to.weights.end(), rows.weights.begin(), rows.weights.end());
}

}  // namespace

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
  append(terms.local, input_ids_, rows, sums, kept.terms.local);
  append(terms.ghost, step_->exchange.ghosts, rows, sums, kept.terms.ghost);
  for (const SummedEdges& sum : sums.first(samples() ? sums.size() : 0))
    kept.multiplicities.push_back(sample_of(sum).multiplicity());
}

void StepFilter::append(const Csr& terms, std::span<const GlobalId> ids, std::span<const Index> rows,
                        std::span<const SummedEdges> sums, Csr& kept) const {
  constexpr std::int64_t kEntriesInTask = 1 << 15;
  std::vector<std::size_t> starts{0};
  std::int64_t entries = 0;
  for (std::size_t at = 0; at < rows.size(); ++at) {
    entries += terms.degree(rows[at]);
    if (entries >= kEntriesInTask * std::ssize(starts) || at + 1 == rows.size()) starts.push_back(at + 1);
  }

  std::vector<OwnCacheLines<Csr>> parts(starts.size() - 1);
  for_each_in_parallel(std::ssize(parts), parts.size() > 1, [&](std::int64_t part) {
    for (std::size_t at = starts[part]; at < starts[part + 1]; ++at)
      append_row(terms, ids, rows[at], sums[at], parts[part].value);
  });
  for (const auto& part : parts) append_rows(part.value, kept);
}

void StepFilter::append_row(const Csr& terms, std::span<const GlobalId> ids, Index row, const SummedEdges& sum,
                            Csr& kept) const {
  const auto keep_where = [&](const auto& is_kept) {
    const std::span<const Index> columns = terms[row];
    for (std::size_t at = 0; !terms.weights.empty() && at < columns.size(); ++at) {
      if (is_kept(columns[at])) kept.weights.push_back(terms.weights[terms.offsets[row] + at]);
    }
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
