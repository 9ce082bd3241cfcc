#include "runtime/src/exchange/time/shard_history.hpp"

#include <algorithm>
#include <cmath>

#include "core/src/graph/degrees.hpp"

namespace graft {
namespace {

/// Ages are measured against the typical one, and against ever shorter spans, each this share of the one before.
constexpr double kSpanShare = 0.25;

void add_feature(Index column, float value, Csr& features) {
  if (value == 0) return;
  features.columns.push_back(column);
  features.weights.push_back(value);
}

/// It is about as large as a standardized number.
float feature_of_count(std::int64_t count) { return std::log1p(static_cast<float>(count)) / 2; }

void for_each_edge(const EdgeHistory& edges, std::pair<Index, Index> bundles, double moment, const auto& visit) {
  for (Index bundle = bundles.first; bundle < bundles.second; ++bundle) {
    for (std::int64_t edge = edges.sources.offsets[bundle], end = edges.end_at(bundle, moment); edge < end; ++edge)
      visit(edge);
  }
}

}  // namespace

Index ShardHistory::row_of_summed(GlobalId target) const {
  return static_cast<Index>(std::lower_bound(vertices.begin() + std::ssize(vertex_times), vertices.end(), target) -
                            vertices.begin());
}

std::pair<Index, Index> ShardHistory::bundles_of(Index row, Index relation) const {
  if (relation == kAllRelations) return {in.first_bundle(row), in.first_bundle(row + 1)};
  const auto bundle = static_cast<Index>(in.relations.find(row, relation));
  return {bundle, bundle < 0 ? bundle : bundle + 1};
}

float ShardHistory::weight_of_added_loop(Index row, double moment) const {
  float weight = 1;
  for_each_edge(in, bundles_of(row, kAllRelations), moment, [&](std::int64_t edge) {
    if (in.sources.columns[edge] == to_integer(vertices[row])) weight = weight_at(in, edge, moment);
  });
  return weight;
}

ShardHistory::Degree ShardHistory::degree_of_bundle(Index bundle, double moment) const {
  const std::int64_t first = in.sources.offsets[bundle];
  const std::int64_t end = in.end_at(bundle, moment);
  double weight = 0;
  for (std::int64_t edge = first; weighs_edges && edge < end; ++edge) weight += weight_at(in, edge, moment);
  return {static_cast<Index>(end - first), static_cast<float>(weight)};
}

ShardHistory::Degree ShardHistory::degree_at(Index row, SelfLoops loops, double moment) const {
  const std::pair bundles = bundles_of(row, kAllRelations);
  Index count = 0;
  if (!weighs_edges && loops == SelfLoops::keep) {
    for (Index bundle = bundles.first; bundle < bundles.second; ++bundle)
      count += degree_of_bundle(bundle, moment).count;
    return {count};
  }

  const bool adds_loop = loops == SelfLoops::add;
  count = adds_loop ? 1 : 0;
  double weight = adds_loop && weighs_edges ? weight_of_added_loop(row, moment) : 0;
  for_each_edge(in, bundles, moment, [&](std::int64_t edge) {
    if (adds_loop && in.sources.columns[edge] == to_integer(vertices[row])) return;
    ++count;
    weight += weight_at(in, edge, moment);
  });
  return {count, weighs_edges ? static_cast<float>(weight) : 0};
}

std::vector<float> ShardHistory::degree_table(std::span<const Index> rows, std::span<const double> moments) const {
  std::vector<float> table(rows.size() * DegreeTable::kColumns);
  for (std::size_t at = 0; at < rows.size(); ++at) {
    const Index row = rows[at];
    const auto add = [&](DegreeTable::Column count, const EdgeHistory& edges, std::int64_t edge) {
      table[(at * DegreeTable::kColumns) + count] += 1;
      table[(at * DegreeTable::kColumns) + count + 1] += weight_at(edges, edge, moments[at]);
    };
    for_each_edge(in, bundles_of(row, kAllRelations), moments[at], [&](std::int64_t edge) {
      add(DegreeTable::kIn, in, edge);
      if (in.sources.columns[edge] == to_integer(vertices[row])) add(DegreeTable::kLoops, in, edge);
    });
    for_each_edge(out, {out.first_bundle(row), out.first_bundle(row + 1)}, moments[at],
                  [&](std::int64_t edge) { add(DegreeTable::kOut, out, edge); });
  }
  return table;
}

void ShardHistory::prefetch(std::span<const Index> rows) const {
  prefetch_rows(in.relations, rows, in.relations.columns);
  for (const Index row : rows) {
    __builtin_prefetch(&vertex_times[row]);
    if (!types.empty()) __builtin_prefetch(&types[row]);
  }
}

void ShardHistory::add_time_features(Index row, double moment, Index first, Csr& features) const {
  const auto place_among = [](const std::vector<Index>& sorted, Index number) {
    const auto found = std::ranges::lower_bound(sorted, number);
    return found != sorted.end() && *found == number ? static_cast<Index>(found - sorted.begin()) : -1;
  };
  if (const Index place = place_among(schema.dated_types, types.empty() ? 0 : types[row]); place >= 0) {
    double span = schema.typical_age;
    for (Index at = 0; at < TimeSchema::kAgeFeatures; ++at, span *= kSpanShare)
      add_feature(first + (place * TimeSchema::kAgeFeatures) + at, freshness_of(moment - vertex_times[row], span),
                  features);
  }

  // For each relation: the number of all edges, those within ever shorter spans, and how fresh the latest is.
  constexpr Index kSpans = TimeSchema::kHistoryFeatures - 3;
  const auto add_history = [&](Index place, Index first_bundle, Index end_bundle) {
    std::array<std::int64_t, 1 + kSpans> counts{};
    double latest = kUndated;
    for (Index bundle = first_bundle; bundle < end_bundle; ++bundle) {
      auto begin = in.times.begin() + in.sources.offsets[bundle];
      const auto end = in.times.begin() + in.end_at(bundle, moment);
      if (begin != end) latest = std::max(latest, *(end - 1));
      for (double span = schema.typical_age; std::int64_t& count : counts) {
        count += end - begin;
        begin = std::upper_bound(begin, end, moment - (span *= kSpanShare));
      }
    }
    Index column =
        first + (count_of(schema.dated_types) * TimeSchema::kAgeFeatures) + (place * TimeSchema::kHistoryFeatures);
    for (const std::int64_t count : counts) add_feature(column++, feature_of_count(count), features);
    for (const double share : {1.0 / 8, 1.0 / 64})
      add_feature(column++, freshness_of(moment - latest, share * schema.typical_age), features);
  };
  const auto [first_bundle, end_bundle] = bundles_of(row, kAllRelations);
  if (types.empty() && !schema.dated_relations.empty()) add_history(0, first_bundle, end_bundle);
  for (Index bundle = first_bundle; !types.empty() && bundle < end_bundle; ++bundle) {
    if (const Index place = place_among(schema.dated_relations, in.relations.columns[bundle]); place >= 0)
      add_history(place, bundle, bundle + 1);
  }
}

void ShardHistory::add_loop_features(Index row, double moment, std::vector<float>& values) const {
  std::vector<double> sum(edge_width);
  double others = 0;
  for_each_edge(in, bundles_of(row, kAllRelations), moment, [&](std::int64_t edge) {
    if (in.sources.columns[edge] == to_integer(vertices[row])) return;
    std::ranges::transform(sum, std::span(edge_features).subspan(edge * edge_width), sum.begin(), std::plus());
    ++others;
  });
  for (const double total : sum) values.push_back(static_cast<float>(total / std::max(1.0, others)));
}

}  // namespace graft
