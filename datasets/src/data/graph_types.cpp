#include "datasets/src/data/graph_types.hpp"

#include <nlohmann/json.hpp>

#include "datasets/src/data/features.hpp"

namespace graft {
namespace {

void require(bool holds) {
  if (!holds) throw nlohmann::json::other_error::create(0, "the types do not fit together", nullptr);
}

}  // namespace

std::vector<std::int64_t> GraphTypes::first_columns() const {
  std::vector<std::int64_t> firsts{0};
  for (const VertexType& type : vertices) firsts.push_back(firsts.back() + type.features + 1);
  return firsts;
}

void GraphTypes::add_reverses() {
  for (const Relation& relation : std::vector(relations))
    relations.push_back({"rev_" + relation.name, relation.target, relation.source});
  has_reverses = true;
}

void to_json(nlohmann::json& json, const GraphTypes& types) {
  json = {{"vertices", nlohmann::json::array()},
          {"relations", nlohmann::json::array()},
          {"own_columns", types.have_own_columns},
          {"reverses", types.has_reverses},
          {"labelled", types.labelled}};
  for (const VertexType& type : types.vertices)
    json["vertices"].push_back({{"name", type.name}, {"features", type.features}, {"encodings", type.encodings}});
  for (const Relation& relation : types.relations)
    json["relations"].push_back({{"name", relation.name}, {"source", relation.source}, {"target", relation.target}});
}

void from_json(const nlohmann::json& json, GraphTypes& types) {
  types = {.have_own_columns = json.value("own_columns", false), .has_reverses = json.value("reverses", false)};
  for (const nlohmann::json& stored : json.at("vertices")) {
    const VertexType& type =
        types.vertices.emplace_back(stored.at("name").get<std::string>(), stored.value("features", std::int64_t{0}),
                                    stored.value("encodings", Encodings()));
    require(type.features >= 0 && type.features <= kMaxFeatures);
  }
  const auto type_in = [&](const nlohmann::json& stored, const char* key) {
    const Index type = stored.value(key, kAnyType);
    require(type >= kAnyType && type < count_of(types.vertices));
    return type;
  };
  types.labelled = type_in(json, "labelled");
  for (const nlohmann::json& stored : json.at("relations"))
    types.relations.push_back(
        {stored.at("name").get<std::string>(), type_in(stored, "source"), type_in(stored, "target")});
  require(!types.has_reverses || (!types.relations.empty() && types.relations.size() % 2 == 0));
}

}  // namespace graft
