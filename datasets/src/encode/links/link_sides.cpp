#include "datasets/src/encode/links/link_sides.hpp"

#include <spdlog/fmt/fmt.h>

#include <ranges>
#include <set>

#include "core/src/util/text.hpp"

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

constexpr std::uint8_t kSource = 1;
constexpr std::uint8_t kTarget = 2;

/// What an id starts with, such as source:, user_ or i.
std::string stem_of(const std::string& id) {
  const std::size_t colon = id.find(':');
  return id.substr(0, colon != std::string::npos ? colon : id.find_first_of("0123456789"));
}

/// A vertex without a pair is on the side whose ids start as its own does, or else on the side that the vertices before
/// and after it are on, if one side's all come first. Those that neither tells keep no side.
void place_unpaired(const Dataset& dataset, std::vector<std::uint8_t>& sides) {
  std::map<std::string, std::uint8_t> by_stem;
  std::vector<std::uint8_t> runs;
  for (Index vertex = 0; vertex < count_of(sides); ++vertex) {
    if (sides[vertex] == 0) continue;
    by_stem[stem_of(dataset.id_of(vertex))] |= sides[vertex];
    if (runs.empty() || runs.back() != sides[vertex]) runs.push_back(sides[vertex]);
  }
  if (runs.size() < 2) return;
  const auto end_of_first_run = std::ranges::find(sides | std::views::reverse, runs.front()).base() - sides.begin();
  const auto start_of_last_run = std::ranges::find(sides, runs.back()) - sides.begin();
  for (Index vertex = 0; vertex < count_of(sides); ++vertex) {
    if (sides[vertex] != 0) continue;
    if (const std::uint8_t side = by_stem[stem_of(dataset.id_of(vertex))]; side == kSource || side == kTarget) {
      sides[vertex] = side;
    } else if (runs.size() == 2 && (vertex < end_of_first_run || vertex > start_of_last_run)) {
      sides[vertex] = vertex < end_of_first_run ? runs.front() : runs.back();
    }
  }
}

AllowedEnds untyped_ends(const Dataset& dataset, const JoinedTables& tables, const ReadRequest& request) {
  std::vector<std::uint8_t> sides(dataset.info.vertices);
  for (const std::vector<Pair>& pairs : dataset.links.positives) {
    for (const Pair& pair : pairs) {
      sides[pair.source] |= kSource;
      sides[pair.target] |= kTarget;
    }
  }
  const VertexSet all{count_of(sides)};
  if (std::ranges::count(sides, kSource | kTarget) > 0) return {all, all};
  if (std::ranges::count(sides, 0) > 0) place_unpaired(dataset, sides);
  const auto unplaced = std::ranges::find(sides, 0);
  if (unplaced != sides.end() && request.options.bipartite == Toggle::off) return {all, all};
  if (unplaced != sides.end() && tables.features.front().cells && !dataset.links.positives[kTrain].empty())
    throw InputError({tables.features.front().cells->path()},
                     fmt::format("no vertex is both a source and a target, and {} has no edge to tell which it is; "
                                 "list the two kinds as two types "
                                 "under dataset.vertices, or set dataset.bipartite=false if they are one kind",
                                 quote(dataset.id_of(unplaced - sides.begin()))));
  return {vertices_where(dataset, [&](Index vertex) { return sides[vertex] != kTarget; }),
          vertices_where(dataset, [&](Index vertex) { return sides[vertex] != kSource; })};
}

}  // namespace

LinkDomain find_domain(const Dataset& dataset, const JoinedTables& tables, const ReadRequest& request) {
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

  LinkDomain domain{.ends_of_relation = std::vector<Index>(seen.size())};
  for (Index relation = 0; relation < types.forward_count(); ++relation) {
    if (!seen[relation][0].empty()) domain.predicted.push_back(relation);
  }
  if (type_of.empty() || domain.predicted.empty()) {
    domain.allowed_ends = {untyped_ends(dataset, tables, request)};
    return domain;
  }

  std::map<EndTypes, Index> known;
  for (std::size_t relation = 0; relation < seen.size(); ++relation) {
    if (seen[relation][0].empty()) continue;
    const auto [found, is_new] = known.try_emplace(seen[relation], count_of(domain.allowed_ends));
    domain.ends_of_relation[relation] = found->second;
    const auto side = [&](const std::set<Index>& of_types) {
      return vertices_where(dataset, [&](Index vertex) { return of_types.contains(type_of[vertex]); });
    };
    if (is_new) domain.allowed_ends.push_back({side(seen[relation][0]), side(seen[relation][1])});
  }
  return domain;
}

}  // namespace graft
