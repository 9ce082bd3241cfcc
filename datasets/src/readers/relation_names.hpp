#pragma once

#include <graft/core/error.hpp>

#include "core/src/util/text.hpp"
#include "datasets/src/data/graph_types.hpp"
#include "datasets/src/data/vertex_ids.hpp"

namespace graft {

/// Finds relations by their names. A graph that has none yet gets them as they come.
class RelationNames {
 public:
  explicit RelationNames(GraphTypes& types) : types_(&types), adds_(types.relations.empty()) {
    for (const Relation& relation : types.relations) names_.add(relation.name);
  }

  Index add(std::string_view name, const Location& where) {
    if (const std::optional<Index> known = names_.find(name)) return *known;
    if (!adds_)
      throw InputError(where, "the graph has no relation " + quote(std::string(name)) + "; it has " +
                                  quote_some(names_among(types_->relations)));
    if (names_.size() == kMaxTypes)
      throw InputError(where, "the graph has over " + std::to_string(kMaxTypes) +
                                  " relations, which is the limit; check dataset.columns.relation, or set it to none");
    types_->relations.push_back({std::string(name)});
    return names_.add(name);
  }

 private:
  GraphTypes* types_;
  bool adds_;
  VertexIds names_;
};

}  // namespace graft
