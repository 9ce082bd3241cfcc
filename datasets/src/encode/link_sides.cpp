#include "datasets/src/encode/link_sides.hpp"

#include <set>

namespace graft {
namespace {

VertexSet vertices_where(const Dataset& dataset, const auto& holds) {
  VertexSet set;
  for (Index vertex = 0; vertex < dataset.info.vertices; ++vertex) {
    if (holds(vertex)) set.listed.push_back(vertex);
  }
  set.size = count_of(set.listed);
  if (set.size > 0 && set.listed.back() == set.size - 1) set.listed = {};
  return set;
}

/// A vertex without a pair counts as a source, unless its id says otherwise.
Sides untyped_sides(const Dataset& dataset) {
  constexpr std::uint8_t kSource = 1;
  constexpr std::uint8_t kTarget = 2;
  std::vector<std::uint8_t> sides(dataset.info.vertices);
  for (const std::vector<Pair>& pairs : dataset.links.positives) {
    for (const Pair& pair : pairs) {
      sides[pair.source] |= kSource;
      sides[pair.target] |= kTarget;
    }
  }
  const VertexSet all{count_of(sides)};
  if (std::ranges::count(sides, kSource | kTarget) > 0) return {all, all};

  const auto is_target = [&](Index vertex) {
    return sides[vertex] == kTarget || (!dataset.ids.empty() && dataset.ids[vertex].starts_with(kSidePrefixes[1]));
  };
  return {vertices_where(dataset, std::not_fn(is_target)), vertices_where(dataset, is_target)};
}

}  // namespace

LinkDomain find_domain(const Dataset& dataset) {
  const GraphTypes& types = dataset.info.schema.types;
  const std::vector<Index>& type_of = dataset.vertex_types;
  using EndTypes = std::array<std::set<Index>, 2>;
  std::vector<EndTypes> seen(types.relation_count());
  for (const std::vector<Pair>& pairs : dataset.links.positives) {
    for (const Pair& pair : pairs) {
      seen[pair.relation][0].insert(type_of.empty() ? 0 : type_of[pair.source]);
      seen[pair.relation][1].insert(type_of.empty() ? 0 : type_of[pair.target]);
    }
  }

  LinkDomain domain{.sides_of_relation = std::vector<Index>(seen.size())};
  for (Index relation = 0; relation < types.forward_count(); ++relation) {
    if (!seen[relation][0].empty()) domain.predicted.push_back(relation);
  }
  if (type_of.empty() || domain.predicted.empty()) {
    domain.sides = {untyped_sides(dataset)};
    return domain;
  }

  std::map<EndTypes, Index> known;
  for (std::size_t relation = 0; relation < seen.size(); ++relation) {
    if (seen[relation][0].empty()) continue;
    const auto [found, is_new] = known.try_emplace(seen[relation], count_of(domain.sides));
    domain.sides_of_relation[relation] = found->second;
    const auto side = [&](const std::set<Index>& of_types) {
      return vertices_where(dataset, [&](Index vertex) { return of_types.contains(type_of[vertex]); });
    };
    if (is_new) domain.sides.push_back({side(seen[relation][0]), side(seen[relation][1])});
  }
  return domain;
}

}  // namespace graft
