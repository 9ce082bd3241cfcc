#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/readers/labels/label_arrays.hpp"
#include "datasets/src/readers/readers.hpp"

/// PyG's HeteroData, as the Python package hands it over. Each of its stores is a table, whose arrays have the plain
/// form's names behind a prefix. One more array lists the tables, in JSON.
namespace graft {
namespace {

constexpr const char* kTableList = "list of tables";

ArrayStore arrays_of(const nlohmann::json& table, const MemoryArrays& all) {
  const std::string prefix = table.at("prefix");
  MemoryArrays own;
  for (const auto& [name, array] : all) {
    if (name.starts_with(prefix)) own.emplace(name.substr(prefix.size()), array);
  }
  return {table.at("path").get<std::string>(), std::move(own)};
}

LabelTable read_label_arrays(const ArrayStore& store, const ReadRequest& request, Index sources, Index targets,
                             Tables& tables) {
  Subjects subjects = read_subject_arrays(store, sources, targets);
  const Index rows = subjects.size() > 0 ? subjects.size() : sources;
  tables.origin.is_dated = dates_labels(store, request);
  return {array_labels(store.open("y"), rows, request), read_masks(store, "", request, rows), 0, std::move(subjects)};
}

void add_type(const nlohmann::json& listed, const ReadRequest& request, Tables& tables) {
  const ArrayStore store = arrays_of(listed, request.options.arrays);
  const Index count = listed.at("vertices");
  VertexTable& table = tables.vertices.emplace_back(listed.at("name").get<std::string>(), VertexIds(count), true);
  if (store.has("x")) table.features.values = array_features(store.open("x"));
  table.times = read_time_array(store, "node_time", count);
  if (store.has("y") && !request.asks_for_links())
    tables.add_labels(read_label_arrays(store, request, count, count, tables), {dataset_path(request.options)});
}

void add_relation(const nlohmann::json& listed, const ReadRequest& request, Tables& tables) {
  const ArrayStore store = arrays_of(listed, request.options.arrays);
  const Relation relation{listed.at("name"), listed.at("source"), listed.at("target")};
  const auto read = [&](const char* name) {
    return array_edges_between(store, name, tables.vertices.at(relation.source).ids.size(),
                               tables.vertices.at(relation.target).ids.size());
  };
  RelationTable& table = tables.relations.emplace_back(relation, read("edge_index"));
  table.links.times = read_time_array(store, "edge_time", store.open("edge_index").size() / 2);
  if (store.has("y") && !request.asks_for_links()) {
    tables.labels = read_label_arrays(store, request, tables.vertices.at(relation.source).ids.size(),
                                      tables.vertices.at(relation.target).ids.size(), tables);
    tables.labels.type = relation.source;
    tables.labels.target_type = relation.target;
  }

  RawLabels& labels = tables.labels.labels;
  if (request.asks_for_links() || (!request.options.task && labels.width == 0 && has_pair_arrays(store)))
    labels.task = LabelKind::link;
  read_pair_arrays(store, read, table.links);
}

Tables read_hetero_data(const ReadRequest& request, const DatasetFiles& /*none*/) {
  ArrayFile file(kTableList, request.options.arrays.at(kTableList));
  const auto list = nlohmann::json::parse(fmt::to_string(fmt::join(file.read_text(), "")));
  Tables tables{{.format = "HeteroData"}};
  for (const nlohmann::json& listed : list.at("vertices")) add_type(listed, request, tables);
  for (const nlohmann::json& listed : list.at("relations")) add_relation(listed, request, tables);
  return tables;
}

}  // namespace

Format hetero_data_format() {
  return {.recognizes = [](const DatasetOptions& options) { return options.arrays.contains(kTableList); },
          .read = read_hetero_data};
}

}  // namespace graft
