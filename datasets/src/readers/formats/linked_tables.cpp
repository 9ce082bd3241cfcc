#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/readers/edges/key_reader.hpp"
#include "datasets/src/readers/labels/label_table.hpp"
#include "datasets/src/readers/linked/linked_relations.hpp"
#include "datasets/src/readers/linked/linked_times.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/readers/unused_input.hpp"
#include "datasets/src/table/cell_ids.hpp"

/// The tables that dataset.vertices and dataset.relations name.
namespace graft {
namespace {

namespace fs = std::filesystem;

bool is_among(const std::string& column, const std::vector<std::string>& columns) {
  return std::ranges::count(columns, lower_case(column), lower_case) > 0;
}

/// An end without columns has those of its type's id. If the type has none, it is the row itself of the type's table,
/// and keeps no columns.
void complete_end(const std::string& name, const char* side, const DatasetOptions& options, RelationEnd& end) {
  const RelationOptions& relation = options.relations.at(name);
  const VertexTypeOptions& type = options.vertices.at(end.type);
  const bool has_id = !type.id.empty() && type.id.front() != "none";
  const RelationEnd& other = &end == &relation.source ? relation.target : relation.source;
  if (!has_id && relation.file == type.file &&
      (end.columns.empty() || (end.columns == other.columns && end.type != other.type))) {
    end.columns.clear();
    return;
  }
  if (end.columns.empty() && has_id) end.columns = type.id;
  if (end.columns.empty() || (has_id && type.id.size() != end.columns.size()))
    throw InputError({options.path}, fmt::format("dataset.relations.{}.{} has {} columns, and the id of {} has {}; "
                                                 "name one for each, as in {}: {{{}: COLUMN}}",
                                                 name, side, end.columns.size(), quote(end.type),
                                                 std::max<std::size_t>(1, type.id.size()), side, end.type));
}

void refuse_label_as_key(const std::string& name, const DatasetOptions& options) {
  const RelationOptions& relation = options.relations.at(name);
  for (const auto& [own, other] :
       {std::pair(&relation.source, &relation.target), std::pair(&relation.target, &relation.source)}) {
    const VertexTypeOptions& type = options.vertices.at(own->type);
    const auto is_label = [&](const std::string& column) {
      return is_among(column, type.label.empty() ? std::vector<std::string>{"label"} : type.label);
    };
    if (options.task == LabelKind::link || type.file != relation.file || std::ranges::none_of(other->columns, is_label))
      continue;
    throw InputError({path_of(type.file, options)},
                     fmt::format("the relation {} joins each {} to its own label, in the column {}, so a model would "
                                 "only copy it; remove the relation",
                                 quote(name), own->type, quote_some(other->columns)));
  }
}

/// Rows are dated and split as a whole, so what one relation says of its table holds for the table's other relations.
void share_among_tables(DatasetOptions& options) {
  std::map<std::string, TimeOptions> times;
  std::map<std::string, std::string> splits;
  for (const auto& [name, relation] : options.relations) {
    if (relation.time.dates_rows() && options.columns.time != "none") times.emplace(relation.file, relation.time);
    if (!relation.split.empty() && relation.split != "none") splits.emplace(relation.file, relation.split);
  }
  for (auto& [name, relation] : options.relations) {
    if (relation.time.is_open() && times.contains(relation.file)) relation.time = times.at(relation.file);
    if (relation.split.empty() && splits.contains(relation.file)) relation.split = splits.at(relation.file);
  }
}

/// If dataset.columns.label is a column of a relation's own table, the rows of that are labelled pairs.
std::optional<LabelOptions> find_labelled_relation(ReadRequest& request) {
  DatasetOptions& options = request.options;
  const std::vector<std::string> names = options.columns.label;
  if (names.empty() || names.front() == "none" || request.asks_for_links() || !options.labels.file.empty()) return {};
  for (auto& [name, relation] : options.relations) {
    if (lists_vertices(relation, options)) continue;
    const Table table = open_relation(relation, options);
    if (!table.resolve(names.front())) continue;
    const TimeOptions time =
        relation.time.is_open() && (options.columns.time == "none" || table.resolve(options.columns.time))
            ? TimeOptions{options.columns.time}
            : relation.time;
    LabelOptions labels = with_usual_columns({.file = relation.file,
                                              .source = relation.source,
                                              .target = relation.target,
                                              .label = names,
                                              .split = relation.split,
                                              .time = time},
                                             table, "dataset.relations." + name + ".time", request);
    relation.time = labels.time;
    relation.split = labels.split;
    request.log->use({"columns.label", "relations." + name + ".split"});
    request.labels_pairs = true;
    request.dates_labels = labels.time.dates_rows();
    return labels;
  }
  return {};
}

/// Fills in what the options leave to their defaults: the types that only relations name, and a relation's table and
/// keys.
DatasetOptions completed(DatasetOptions options) {
  const Location where{options.path};
  if (options.relations.empty())
    throw InputError(where, "dataset.vertices is set, and dataset.relations is not; name at least one relation");
  const bool lists_tables = !options.vertices.empty();
  for (auto& [name, type] : options.vertices) {
    if (type.id.empty() && options.columns.id == "none") type.id = {"none"};
  }
  for (auto& [name, relation] : options.relations) {
    for (const auto& [key, end] : {std::pair("source", &relation.source), std::pair("target", &relation.target)}) {
      if (end->type.empty())
        throw InputError(
            where, fmt::format("dataset.relations.{} has no {}; add one, as in {}: {{user: user_id}}", name, key, key));
      const std::string named = lower_case(end->type);
      const auto is_misspelled = [&](const auto& type) { return lower_case(type.first) == named; };
      if (lists_tables && !options.vertices.contains(end->type) && std::ranges::any_of(options.vertices, is_misspelled))
        throw InputError(where,
                         fmt::format("dataset.relations.{} has the type {}, which dataset.vertices writes in another "
                                     "letter case; write both alike",
                                     name, quote(end->type)));
      options.vertices.try_emplace(end->type);
    }
    if (relation.file.empty()) relation.file = options.vertices[relation.source.type].file;
    if (relation.file.empty())
      throw InputError(
          where, fmt::format("dataset.relations.{} has no file, and neither has its source's type; add one", name));
    complete_end(name, "source", options, relation.source);
    complete_end(name, "target", options, relation.target);
    refuse_label_as_key(name, options);
  }
  share_among_tables(options);
  return options;
}

/// The keys of an untyped dataset that read this type's table. `request` has the keys that all tables share.
ReadRequest request_for(const std::string& name, const DatasetOptions& whole, const Encodings& trained,
                        ReadRequest request) {
  const VertexTypeOptions& type = whole.vertices.at(name);
  DatasetOptions& options = request.options;
  const bool has_named_labels =
      std::ranges::any_of(whole.vertices, [](const auto& one) { return !one.second.label.empty(); });
  const bool is_unlabelled =
      type.label.empty() && (has_named_labels || request.is_about_pairs() || !whole.labels.file.empty());
  options.columns = {.label = is_unlabelled ? std::vector<std::string>{"none"} : type.label,
                     .split = is_unlabelled && type.split.empty() ? "none" : type.split,
                     .features = type.features,
                     .ignore = type.ignore,
                     .time = type.time.dates_rows() ? type.time.column : "",
                     .may_count_rows = true,
                     .section = "dataset.vertices." + name};
  std::erase(options.columns.ignore, options.columns.time);
  if (!type.id.empty()) {
    options.columns.id = type.id.front();
    options.columns.more_ids.assign(type.id.begin() + 1, type.id.end());
  }
  std::vector<std::string> no_features = whole.columns.ignore;
  std::ranges::copy(type.time.key.columns, std::back_inserter(no_features));
  for (const std::string& column : columns_of_labels_in(path_of(type.file, whole), whole)) {
    if (is_among(column, type.features))
      throw InputError({path_of(type.file, whole)},
                       fmt::format("the column {} belongs to the labels, so a model would only copy it; take it out of "
                                   "dataset.vertices.{}.features",
                                   quote(column), name));
    no_features.push_back(column);
  }
  for (const auto& [relation_name, relation] : whole.relations) {
    for (const RelationEnd* end : {&relation.source, &relation.target}) {
      if (end->type == name && !end->columns.empty()) options.columns.may_count_rows = false;
      if (relation.file == type.file) std::ranges::copy(end->columns, std::back_inserter(no_features));
    }
    if (relation.file == type.file) no_features.insert(no_features.end(), {relation.time.column, relation.split});
  }
  std::ranges::copy_if(no_features, std::back_inserter(options.columns.ignore), [&](const std::string& column) {
    const bool weights_need_it = std::ranges::count(trained, column, &ColumnEncoding::column) > 0;
    return !column.empty() && column != options.columns.time && !weights_need_it && !is_among(column, type.id) &&
           !is_among(column, type.label) && !is_among(column, type.features) &&
           !(type.id.empty() && lower_case(column) == "id");
  });
  options.encode.scope = EncodeScope::all;
  for (const auto& [column, kind] : type.encode) options.encode.kinds[column] = kind;
  request.trained.encodings = trained;
  return request;
}

void add_type(const std::string& name, const ReadRequest& request, const ReadRequest& shared, Tables& tables) {
  const VertexTypeOptions& type = request.options.vertices.at(name);
  if (type.file.empty()) {
    if (type.time.dates_rows() || !type.features.empty() || !type.ignore.empty() || !type.encode.empty())
      throw InputError(
          {request.options.path},
          fmt::format("the type {} has no table, so it has no columns, and a vertex comes about with its "
                      "first edge; give dataset.vertices.{} a file, or take the names of columns out of it",
                      quote(name), name));
    return tables.vertices.push_back({.type = name, .is_open = true});
  }
  const std::vector<VertexType>& trained = request.trained.types.vertices;
  const auto known = std::ranges::find(trained, name, &VertexType::name);
  const fs::path path = path_of(type.file, request.options);
  VertexFile table = read_vertex_file(
      path, request_for(name, request.options, known == trained.end() ? Encodings() : known->encodings, shared),
      VertexFile::kAll);
  if (table.labels.labels.width > 0 || request.asks_for_links()) request.log->use({"vertices." + name + ".split"});

  std::vector<std::string> named = type.ignore;
  for (const auto& [column, kind] : type.encode) named.push_back(column);
  if (type.time.dates_rows() && type.time.key.type.empty() && table.vertices.times.empty() &&
      (request.dates_labels || !request.runs_weights))
    throw InputError({path}, fmt::format("there is no column {} for dataset.vertices.{}.time; the header has {}",
                                         quote(type.time.column), name, quote_some(table.header)));
  for (const std::string& column : named) {
    if (trained.empty() && !parse_integer(column) &&
        std::ranges::count(table.header, lower_case(column), lower_case) == 0)
      throw InputError({path}, fmt::format("there is no column {} for dataset.vertices.{}; the header has {}",
                                           quote(column), name, quote_some(table.header)));
  }
  tables.vertices.emplace_back(std::move(table.vertices)).type = name;
  if (!request.asks_for_links()) tables.add_labels(std::move(table.labels), {request.options.path});
  std::ranges::move(table.header, std::back_inserter(tables.origin.column_names));
}

/// Without times, nothing tells a pair's own row from those of the others.
void refuse_pairs_as_vertices(const LabelOptions& labels, const DatasetOptions& options, const Tables& tables) {
  for (const VertexTable& type : tables.vertices) {
    const bool has_columns = type.features.cells && !type.features.cells->columns().empty();
    if (has_columns && options.vertices.at(type.type).file == labels.file && type.type != labels.source.type &&
        type.type != labels.target.type)
      throw InputError(
          {path_of(labels.file, options)},
          fmt::format("its rows are both the labelled pairs and the type {0}, so each pair would read its "
                      "own row. Give the labels a time, so that a pair sees only earlier rows, or label the "
                      "rows themselves with dataset.vertices.{1}.label in place of the pairs",
                      quote(type.type), type.type));
  }
}

Tables read_linked_tables(const ReadRequest& request, const DatasetFiles& /*none*/) {
  use_text_keys(request);
  ReadRequest whole = request;
  whole.options = completed(request.options);
  request.log->use({"columns.ignore"});
  const std::optional<LabelOptions> of_relation = find_labelled_relation(whole);
  settle_times(whole);
  ReadRequest shared = whole;
  shared.options.vertices.clear();
  shared.options.relations.clear();
  shared.trained.types = {};
  shared.log = std::make_shared<ReadingLog>();  // each type's keys stand in for those under dataset.columns

  Tables tables{{.format = "typed tables", .is_from_tables = true, .direction = Undirected::messages}};
  for (const auto& [name, type] : whole.options.vertices) {
    if (type.file.empty() && !request.options.vertices.contains(name) && !request.options.vertices.empty())
      spdlog::warn(
          "the type {} has no table, so its vertices are those that the relations name; listing it under "
          "dataset.vertices silences this",
          quote(name));
    add_type(name, whole, shared, tables);
  }
  if (whole.labels_pairs && !whole.dates_labels)
    refuse_pairs_as_vertices(of_relation.value_or(whole.options.labels), whole.options, tables);
  for (const Choice& choice : shared.log->choices) request.log->choose(choice);
  request.log->time_forms = shared.log->time_forms;
  const bool needs_times = whole.dates_labels || (whole.asks_for_links() && !whole.predicts());
  if (needs_times) date_through_keys(whole, tables);

  read_relations(whole, tables);
  if (needs_times) date_through_relations(whole, tables);
  tables.origin.is_dated = whole.dates_labels;
  if (of_relation) read_label_table(*of_relation, whole, tables);
  require_ignored_columns(request.options, request.options.path, tables.origin);
  return tables;
}

/// The keys may be those that an import of the tables was made with, or that weights bring to one.
bool names_linked_tables(const DatasetOptions& options) {
  if (!options.arrays.empty() || (options.vertices.empty() && options.relations.empty())) return false;
  const bool are_inherited = options.inherited.contains("dataset.relations");
  if (std::error_code absent; !fs::is_directory(options.path, absent)) return !are_inherited;
  const ArrayStore store(options.path);
  return !holds_a_graph(store) || !(are_inherited || store.has("graft_version"));
}

}  // namespace

Format linked_tables_format() { return {.recognizes = names_linked_tables, .read = read_linked_tables}; }

}  // namespace graft
