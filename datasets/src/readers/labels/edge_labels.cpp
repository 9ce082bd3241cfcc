#include "datasets/src/readers/labels/edge_labels.hpp"

#include <algorithm>

#include "core/src/util/text.hpp"
#include "datasets/src/readers/edges/edge_columns.hpp"
#include "datasets/src/readers/vertex_columns.hpp"

namespace graft {

std::optional<EdgeLabels> EdgeLabels::find(const ReadRequest& request, const DatasetFiles& files, Opener open) {
  const DatasetOptions& options = request.options;
  const std::vector<std::string>& names = options.columns.label;
  if (names.empty() || names.front() == "none" || request.asks_for_links() || !options.labels.file.empty() ||
      (request.runs_weights && request.has_trained_schema() && !request.trained.labels_pairs))
    return {};
  if (!files.nodes.empty() && !request.labels_pairs &&
      (parse_integer(names.front()) || open_vertex_table(files.nodes, options).resolve(names.front())))
    return {};
  const Table table = open(files.edges, options, {});
  if (table.sample().empty() || !(request.labels_pairs || table.resolve(names.front()))) return {};

  EdgeLabels found(request, open);
  found.request_.labels_pairs = true;
  const EdgeColumns columns = find_edge_columns(table, options);
  found.labels_ = with_usual_columns({.source = {table.column_key(columns.source)},
                                      .target = {table.column_key(columns.target)},
                                      .label = names,
                                      .split = options.columns.split,
                                      .time = {options.columns.time}},
                                     table, "dataset.columns.time", request);
  found.is_weight_by_name_ =
      columns.weight && options.columns.weight.empty() &&
      std::ranges::any_of(names, [&](const auto& name) { return table.resolve(name) == columns.weight; });
  found.files_ = {{files.edges}};
  for (const Split split : kSplits) {
    if (files.split_edges.at(split).empty()) continue;
    if (split == kTrain) found.files_.clear();
    found.files_.push_back({files.split_edges.at(split), split});
    found.files_.front().split = kTrain;
  }
  request.log->use(
      {"columns.label", "columns.split", kEdgesNames[kTrain], kEdgesNames[kValidation], kEdgesNames[kTest]});
  return found;
}

ReadRequest EdgeLabels::request_for_graph() const {
  ReadRequest request = request_;
  request.dates_labels = labels_.time.dates_rows();
  request.options.edge_weights = request.options.edge_weights && !is_weight_by_name_;
  ColumnOptions& columns = request.options.columns;
  columns.time = request.dates_labels ? labels_.time.column : "none";
  std::ranges::copy_if(labels_.label, std::back_inserter(columns.ignore),
                       [&](const std::string& name) { return name != columns.relation; });
  if (!labels_.split.empty() && labels_.split != "none") columns.ignore.push_back(labels_.split);
  return request;
}

void EdgeLabels::read(Tables& tables) const {
  const auto open = [&](const std::filesystem::path& path) {
    return open_(path, request_.options, tables.vertex_table().is_open ? VertexIds() : tables.vertex_table().ids);
  };
  read_labels(files_, labels_, open, request_, tables);
  tables.origin.is_dated = labels_.time.dates_rows();
}

}  // namespace graft
