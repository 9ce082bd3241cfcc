#pragma once

#include "core/src/graph/ids.hpp"
#include "datasets/src/data/column_encoding.hpp"

namespace graft {

/// A graph has at most so many types, and so many relations without their reverses.
inline constexpr Index kMaxTypes = 1 << 15;
inline constexpr Index kAnyType = -1;

struct VertexType {
  std::string name;
  std::int64_t features = 0;  // of its own
  Encodings encodings;
};

void fields(auto& archive, MaybeConst<VertexType> auto& self) { archive(self.name, self.features, self.encodings); }

struct Relation {
  std::string name;
  Index source = kAnyType;
  Index target = kAnyType;
};

void fields(auto& archive, MaybeConst<Relation> auto& self) { archive(self.name, self.source, self.target); }

/// The schema of a typed graph. Either list may be empty.
struct GraphTypes {
  std::vector<VertexType> vertices;
  std::vector<Relation> relations;

  /// The features are then each type's own and one that marks it, type after type, and an id is TYPE:KEY.
  bool have_own_columns = false;
  bool has_reverses = false;  // as the second half of the relations
  Index labelled = kAnyType;

  Index relation_count() const { return std::max(1, count_of(relations)); }
  Index forward_count() const { return has_reverses ? count_of(relations) / 2 : relation_count(); }
  /// What the ids of a type's vertices start with.
  std::string prefix_of(Index type) const {
    return have_own_columns && type != kAnyType ? vertices[type].name + ":" : "";
  }
  /// With `have_own_columns`: where each type's columns start, and then their end. A type's last column marks it.
  std::vector<std::int64_t> first_columns() const;
  void add_reverses();
};

void fields(auto& archive, MaybeConst<GraphTypes> auto& self) {
  archive(self.vertices, self.relations, self.have_own_columns, self.has_reverses, self.labelled);
}

std::vector<std::string> names_among(const auto& types_or_relations) {
  std::vector<std::string> names;
  names.reserve(types_or_relations.size());
  for (const auto& one : types_or_relations) names.push_back(one.name);
  return names;
}

/// docs/files.md has the format. Reading throws JSON's exceptions, also for a type that is out of range.
void to_json(nlohmann::json& json, const GraphTypes& types);
void from_json(const nlohmann::json& json, GraphTypes& types);

}  // namespace graft
