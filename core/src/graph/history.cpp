#include "core/src/graph/history.hpp"

#include <tuple>

#include "core/src/graph/relation_edges.hpp"

namespace graft {

EdgeHistory EdgeHistory::of(std::span<const GlobalId> targets) const {
  EdgeHistory some;
  for (const GlobalId id : targets) {
    const auto target = static_cast<Index>(to_integer(id));
    const std::int64_t first = sources.offsets[first_bundle(target)];
    const std::int64_t end = sources.offsets[first_bundle(target + 1)];
    for (Index bundle = first_bundle(target); bundle < first_bundle(target + 1); ++bundle) {
      some.relations.columns.push_back(relations.columns[bundle]);
      some.sources.offsets.push_back(some.sources.entries() + sources.offsets[bundle + 1] - first);
    }
    some.relations.end_row();

    const auto append = [&](const auto& from, auto& to) {
      if (!from.empty()) to.insert(to.end(), from.begin() + first, from.begin() + end);
    };
    append(sources.columns, some.sources.columns);
    append(sources.weights, some.sources.weights);
    append(times, some.times);
    append(feature_rows, some.feature_rows);
  }
  return some;
}

EdgeHistory EdgeHistory::reversed() const {
  const Index vertices = relations.rows();
  const auto for_each_edge = [&](const auto& visit) {
    for (Index target = 0; target < vertices; ++target) {
      for (auto edge = sources.offsets[first_bundle(target)]; edge < sources.offsets[first_bundle(target + 1)]; ++edge)
        visit(target, edge);
    }
  };
  const Csr targets = build_csr(vertices, [&](const auto& emit) {
    for_each_edge([&](Index target, std::int64_t edge) { emit(sources.columns[edge], target); });
  });
  RelationEdges bundles = as_one_relation(targets);
  EdgeHistory back{std::move(bundles.relations), std::move(bundles.sources), std::vector<double>(times.size())};
  back.sources.weights.resize(sources.weights.size());
  std::vector<std::int64_t> next = targets.offsets;
  for_each_edge([&](Index /*target*/, std::int64_t edge) {
    const std::int64_t place = next[sources.columns[edge]]++;
    back.times[place] = times[edge];
    if (!sources.weights.empty()) back.sources.weights[place] = sources.weights[edge];
  });
  back.sort();
  return back;
}

void EdgeHistory::sort() {
#pragma omp parallel
  {
    std::vector<std::tuple<double, Index, float, Index>> edges;
#pragma omp for schedule(dynamic, 1024)
    for (Index bundle = 0; bundle < sources.rows(); ++bundle) {
      if (sources.degree(bundle) < 2) continue;
      edges.clear();
      for (std::int64_t edge = sources.offsets[bundle]; edge < sources.offsets[bundle + 1]; ++edge)
        edges.emplace_back(times[edge], sources.columns[edge], weight(edge),
                           feature_rows.empty() ? 0 : feature_rows[edge]);
      std::ranges::sort(edges);
      for (std::int64_t edge = sources.offsets[bundle]; const auto& [time, source, own_weight, row] : edges) {
        times[edge] = time;
        sources.columns[edge] = source;
        if (!sources.weights.empty()) sources.weights[edge] = own_weight;
        if (!feature_rows.empty()) feature_rows[edge] = row;
        ++edge;
      }
    }
  }
}

void EdgeHistory::remove_if(const std::function<bool(Index, std::int64_t, std::int64_t)>& is_removed) {
  const auto for_each_list = [&](const auto& visit) {
    std::apply([&](auto&... lists) { ((lists.empty() ? void() : visit(lists)), ...); },
               std::tie(sources.columns, sources.weights, times, feature_rows));
  };
  std::int64_t kept = 0;
  std::int64_t edge = 0;
  for (Index bundle = 0; bundle < sources.rows(); ++bundle) {
    for (const std::int64_t first = kept; edge < sources.offsets[bundle + 1]; ++edge) {
      if (is_removed(bundle, edge, kept > first ? kept - 1 : -1)) continue;
      for_each_list([&](auto& list) { list[kept] = list[edge]; });
      ++kept;
    }
    sources.offsets[bundle + 1] = kept;
  }
  for_each_list([&](auto& list) { list.resize(kept); });
}

}  // namespace graft
