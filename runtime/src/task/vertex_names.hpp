#pragma once

#include "runtime/src/task/name_column.hpp"
#include "runtime/src/task/task.hpp"

namespace graft {

/// The user's own keys of the vertices, and their types, for the tables that Graft writes.
class VertexNames {
 public:
  /// With `without_sides`, a column's name says which side of a graph with two sets of ids it is.
  explicit VertexNames(const PredictionFiles& files, bool without_sides = false)
      : answers_(files.prediction_context),
        keys_(has_prefixes(files, without_sides) ? without_prefixes(files.ids) : std::vector<std::string>()),
        type_names_(names_among(answers_->types.vertices)),
        keys_column_(keys_.empty() ? files.ids : keys_),
        types_column_(type_names_) {}
  VertexNames(const VertexNames&) = delete;
  VertexNames& operator=(const VertexNames&) = delete;
  ~VertexNames() = default;

  OutputColumn column(std::string title) const { return keys_column_.column(std::move(title)); }
  OutputCell operator()(std::int64_t vertex) const { return keys_column_(vertex); }

  /// These two add nothing if the vertices have no types.
  void add_type_column(std::string title, std::vector<OutputColumn>& columns) const {
    if (!answers_->vertex_types.empty()) columns.push_back(types_column_.column(std::move(title)));
  }
  void add_type(std::int64_t vertex, std::vector<OutputCell>& row) const {
    if (!answers_->vertex_types.empty()) row.push_back(types_column_(answers_->vertex_types[vertex]));
  }

 private:
  static bool has_prefixes(const PredictionFiles& files, bool without_sides) {
    return files.prediction_context->types.have_own_columns ||
           (without_sides && !files.ids.empty() && files.ids.front().starts_with(kSidePrefixes[0]));
  }
  static std::vector<std::string> without_prefixes(std::span<const std::string> ids) {
    std::vector<std::string> keys;
    keys.reserve(ids.size());
    for (const std::string& id : ids) keys.push_back(id.substr(id.find(':') + 1));
    return keys;
  }

  const PredictionContext* answers_;
  std::vector<std::string> keys_;  // empty if they are the ids
  std::vector<std::string> type_names_;
  NameColumn keys_column_;
  NameColumn types_column_;
};

}  // namespace graft
