#include "datasets/src/readers/linked/linked_times.hpp"

#include <spdlog/fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/readers/edges/row_times.hpp"
#include "datasets/src/readers/encoded_columns.hpp"

namespace graft {
namespace {

using Names = std::vector<std::string>;

/// A type's or a relation's own table, before it is read.
struct ListedTable {
  std::string time_key;  // under dataset
  TimeOptions* time;
  RowKind rows;
  bool has_labels;
  Table table;
  std::vector<std::size_t> free;  // the columns that no key gives a use
  Names ignored;
};

Table open_type(const VertexTypeOptions& type, const DatasetOptions& options) {
  Names names = keys_in(type.file, options);
  for (const Names& more : {type.id, type.label, type.time.key.columns, Names{"id", "label"}})
    std::ranges::copy(more, std::back_inserter(names));
  return open_table_of_keys(path_of(type.file, options), options, std::move(names));
}

bool has_label_column(const VertexTypeOptions& type, const Table& table, const ReadRequest& request) {
  const DatasetOptions& options = request.options;
  if (request.labels_pairs || !options.labels.file.empty() || type.label == Names{"none"}) return false;
  const auto names_label = [](const auto& one) { return !one.second.label.empty(); };
  return !type.label.empty() || (std::ranges::none_of(options.vertices, names_label) && table.resolve("label"));
}

std::vector<ListedTable> list_tables(ReadRequest& request) {
  DatasetOptions& options = request.options;
  std::vector<ListedTable> listed;
  for (auto& [name, type] : options.vertices) {
    if (type.file.empty()) continue;
    for (const auto& [relation_name, relation] : options.relations) {
      if (relation.file == type.file && type.time.is_open()) type.time = relation.time;
    }
    if (type.file == options.labels.file && type.time.is_open() && options.labels.time.dates_rows())
      type.time = options.labels.time;
    Table table = open_type(type, options);
    Names encoded;
    for (const auto& [column, kind] : type.encode) encoded.push_back(column);
    for (const VertexType& trained : request.trained.types.vertices) {
      if (trained.name == name) std::ranges::copy(encoded_names({}, trained.encodings), std::back_inserter(encoded));
    }
    auto free = table.columns_besides({keys_in(type.file, options), type.id, type.label, type.features, type.ignore,
                                       encoded, options.columns.ignore});
    const bool has_labels = has_label_column(type, table, request);
    listed.push_back(
        {"vertices." + name + ".time", &type.time, RowKind::things, has_labels, std::move(table), free, type.ignore});
  }
  for (auto& [name, relation] : options.relations) {
    if (lists_vertices(relation, options)) continue;
    Table table = open_relation(relation, options);
    auto free = table.columns_besides({keys_in(relation.file, options), options.columns.ignore, options.columns.label});
    listed.push_back({"relations." + name + ".time", &relation.time, RowKind::events, false, std::move(table), free});
  }
  return listed;
}

bool is_labelled_type(const std::string& type, const DatasetOptions& options) {
  const LabelOptions& labels = options.labels;
  return type == labels.vertex.type || type == labels.source.type || type == labels.target.type;
}

/// A column of times that is simply called so, or has one of the further `names`.
std::optional<std::size_t> find_own_time(const Table& table, Names names) {
  names.insert(names.begin(), {"date", "timestamp", "datetime", "ts", "time"});
  const std::optional<std::size_t> own = table.find(names);
  return own && is_time_of_events(table, *own) ? own : std::nullopt;
}

/// For undated labels. Other dates than that of an event, such as of a founding, get only a warning.
void ask_of_dated_tables(std::span<const ListedTable> listed, const ReadRequest& request) {
  const auto labelled = std::ranges::find_if(listed, &ListedTable::has_labels);
  if (labelled != listed.end() && labelled->time->is_open()) {
    if (const auto own = find_own_time(labelled->table, {}); own && std::ranges::count(labelled->free, *own) > 0)
      throw InputError({labelled->table.path()},
                       fmt::format("{} may be the time of each label. Set {} so that no label sees the rows that came "
                                   "after it, or dataset.columns.time=none if it is not",
                                   labelled->table.column_text(*own),
                                   override_text("dataset." + labelled->time_key, {labelled->table.column_key(*own)})));
  }
  for (const ListedTable& one : listed) {
    if (one.time->dates_rows()) throw undated_labels_error(one.table, "its rows are dated", "dataset." + one.time_key);
    if (one.has_labels || !one.time->is_open() || request.required != Requires::labels) continue;
    ask_of_dated_events(one.table, one.free);
    for (const std::size_t column : time_like_columns(one.table, one.free, RowKind::things))
      spdlog::warn(
          "{}: {} has dates, and each label sees all its rows. Give the labels times if they have any; "
          "dataset.columns.time=none silences this",
          one.table.path().string(), one.table.column_text(column));
  }
}

/// Whether each row of the relation's table is the vertex at that end.
bool is_own_row(const RelationEnd& end, const RelationOptions& relation, const DatasetOptions& options) {
  const VertexTypeOptions& type = options.vertices.at(end.type);
  return type.file == relation.file && (end.columns.empty() || end.columns == type.id ||
                                        (type.id.empty() && lower_case(end.columns.front()) == "id"));
}

/// Makes the vertices at one end no older than those at the other. Returns whether any changed.
bool date_by_other_end(const RelationTable& relation, bool of_sources, Tables& tables) {
  VertexTable& own = tables.vertices[of_sources ? relation.relation.source : relation.relation.target];
  const VertexTable& named = tables.vertices[of_sources ? relation.relation.target : relation.relation.source];
  if (named.times.empty() || &own == &named) return false;
  own.times.resize(own.ids.size(), kUndated);
  bool has_changed = false;
  relation.edges.for_each([&](const Edge& edge) {
    double& time = own.times[of_sources ? edge.source : edge.target];
    const double other = named.times[of_sources ? edge.target : edge.source];
    has_changed = has_changed || other > time;
    time = std::max(time, other);
  });
  return has_changed;
}

/// Of a type that is dated by its foreign keys. A row whose keys are empty may be of any time.
void require_dating_keys(Index type, const ReadRequest& request, const Tables& tables) {
  const DatasetOptions& options = request.options;
  const VertexTable& own = tables.vertices[type];
  std::vector<bool> have_keys(own.times.size());
  const RelationEnd* key = nullptr;
  for (const RelationTable& table : tables.relations) {
    const RelationOptions& relation = options.relations.at(table.relation.name);
    const bool is_source = table.relation.source == type;
    const Index named = is_source ? table.relation.target : table.relation.source;
    if (named == type || (!is_source && table.relation.target != type) || tables.vertices[named].times.empty() ||
        !is_own_row(is_source ? relation.source : relation.target, relation, options))
      continue;
    key = is_source ? &relation.target : &relation.source;
    table.edges.for_each([&](const Edge& edge) { have_keys[is_source ? edge.source : edge.target] = true; });
  }
  const auto first = std::ranges::find(have_keys, false);
  if (key == nullptr || first == have_keys.end()) return;
  throw InputError(
      {path_of(options.vertices.at(own.type).file, options)},
      fmt::format("{} rows, such as {}, name no dated row, so it is not known when they came about. Set "
                  "dataset.vertices.{}.time to a column of times, or to '{{{}: [{}]}}' so that no label sees them, or "
                  "to none if all its rows came before all labels",
                  std::ranges::count(have_keys, false),
                  quote(own.ids.name(static_cast<Index>(first - have_keys.begin()))), own.type, key->type,
                  fmt::join(key->columns, ", ")));
}

}  // namespace

Names keys_in(const std::string& file, const DatasetOptions& options) {
  Names names;
  for (const auto& [name, relation] : options.relations) {
    for (const RelationEnd* end : {&relation.source, &relation.target}) {
      if (relation.file == file) std::ranges::copy(end->columns, std::back_inserter(names));
    }
  }
  return names;
}

bool lists_vertices(const RelationOptions& relation, const DatasetOptions& options) {
  return std::ranges::any_of(options.vertices, [&](const auto& type) { return type.second.file == relation.file; });
}

Table open_relation(const RelationOptions& relation, const DatasetOptions& options) {
  Names names = relation.source.columns;
  std::ranges::copy(relation.target.columns, std::back_inserter(names));
  if (relation.source.columns.empty() || relation.target.columns.empty()) names.insert(names.end(), {"id", "label"});
  return open_table_of_keys(path_of(relation.file, options), options, std::move(names));
}

void settle_times(ReadRequest& request) {
  if (request.asks_for_links()) {
    for (const auto& [name, type] : request.options.vertices) request.log->use({"vertices." + name + ".time"});
  }
  if (request.asks_for_links() || !request.reads_times()) return;
  const std::string& common = request.options.columns.time;
  std::vector<ListedTable> listed = list_tables(request);
  for (const ListedTable& one : listed) {
    if (one.time->is_open() && (common == "none" || one.table.resolve(common))) {
      one.time->column = common;
      request.log->use({"columns.time"});
    }
    request.dates_labels = request.dates_labels || (one.has_labels && one.time->dates_rows());
  }
  const bool has_labels = request.labels_pairs || !request.options.labels.file.empty() ||
                          std::ranges::any_of(listed, &ListedTable::has_labels);
  if (!request.dates_labels) return has_labels ? ask_of_dated_tables(listed, request) : void();

  for (const auto& [name, relation] : request.options.relations) request.log->use({"relations." + name + ".time"});
  for (const auto& [name, type] : request.options.vertices) request.log->use({"vertices." + name + ".time"});
  // Another date of the labelled vertices themselves may be anything, such as that of their leaving.
  const auto is_of_labelled = [&](const ListedTable& one) {
    return std::ranges::any_of(request.options.vertices, [&](const auto& type) {
      return &type.second.time == one.time && is_labelled_type(type.first, request.options);
    });
  };
  for (ListedTable& one : listed) {
    const std::optional<std::size_t> own = find_own_time(one.table, {"created", "created_at"});
    if (is_of_labelled(one)) std::erase_if(one.free, [&](std::size_t column) { return column != own; });
    seek_time(one.table, one.free, one.rows, "dataset." + one.time_key, *request.log, *one.time);
    // A column that is no feature may still be the time.
    if (own && std::ranges::count(one.table.columns_besides({one.ignored, request.options.columns.ignore}), *own) == 0)
      seek_time(one.table, std::array{*own}, one.rows, "dataset." + one.time_key, *request.log, *one.time);
  }
}

void date_through_keys(const ReadRequest& request, Tables& tables) {
  const DatasetOptions& options = request.options;
  const auto awaits = [&](const VertexTable& type) {
    return !options.vertices.at(type.type).time.key.type.empty() && !type.is_open && type.times.empty();
  };
  const auto is_ready = [&](const VertexTable& type) {
    const auto named =
        std::ranges::find(tables.vertices, options.vertices.at(type.type).time.key.type, &VertexTable::type);
    return awaits(type) && (named == tables.vertices.end() || !awaits(*named));
  };
  while (std::ranges::any_of(tables.vertices, awaits)) {
    auto next = std::ranges::find_if(tables.vertices, is_ready);
    if (next == tables.vertices.end()) next = std::ranges::find_if(tables.vertices, awaits);  // a circle, which fails
    const VertexTypeOptions& type = options.vertices.at(next->type);
    Table table = open_type(type, options);
    table.append(request.added.get());
    RowTimes times(table, type.time, "dataset.vertices." + next->type + ".time", tables);
    while (table.next()) times.add_row(table);
    next->times = times.finish(table, *request.log);
    if (count_of(next->times) != next->ids.size())
      throw InputError({table.path()}, "it is not clear whether it has a header; set dataset.text.headers");
  }
}

void date_through_relations(const ReadRequest& request, Tables& tables) {
  const DatasetOptions& options = request.options;
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const RelationTable& table : tables.relations) {
      const RelationOptions& relation = options.relations.at(table.relation.name);
      for (const RelationEnd* end : {&relation.source, &relation.target}) {
        if (!options.vertices.at(end->type).time.is_open() || is_labelled_type(end->type, options) ||
            !is_own_row(*end, relation, options) || !date_by_other_end(table, end == &relation.source, tables))
          continue;
        has_changed = true;
        request.log->choose({"dataset.vertices." + end->type + ".time", "",
                             fmt::format("each {} is dated by the rows that its foreign keys name", end->type)});
      }
    }
  }
  for (Index number = 0; number < count_of(tables.vertices); ++number) {
    const VertexTable& type = tables.vertices[number];
    if (!request.dates_labels || type.is_open || !options.vertices.at(type.type).time.is_open()) continue;
    if (!type.times.empty()) {
      require_dating_keys(number, request, tables);
      continue;
    }
    request.log->choose({"dataset.vertices." + type.type + ".time", "",
                         fmt::format("the type {} has no time, so the labels of all times see its rows", type.type)});
  }
}

}  // namespace graft
