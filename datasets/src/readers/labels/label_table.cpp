#include "datasets/src/readers/labels/label_table.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/src/util/text.hpp"
#include "datasets/src/readers/edges/row_times.hpp"
#include "datasets/src/readers/labels/label_columns.hpp"
#include "datasets/src/readers/unused_input.hpp"

namespace graft {
namespace {

using Names = std::vector<std::string>;

/// An end that is only a type has the columns of that type's id. In a graph without types, it is a column.
Names columns_of(const RelationEnd& end, const DatasetOptions& options) {
  if (!end.columns.empty() || end.type.empty()) return end.columns;
  const auto type = options.vertices.find(end.type);
  return type == options.vertices.end() || type->second.id.empty() ? Names{end.type} : type->second.id;
}

Names named_columns(const LabelOptions& labels, const DatasetOptions& options) {
  Names names = labels.label;
  for (const RelationEnd* end : {&labels.vertex, &labels.source, &labels.target, &labels.time.key})
    std::ranges::copy(columns_of(*end, options), std::back_inserter(names));
  names.insert(names.end(), {labels.split, labels.time.column});
  std::erase(names, "");
  return names;
}

std::vector<std::size_t> free_columns(const Table& table, const LabelOptions& labels, const DatasetOptions& options) {
  return table.columns_besides({named_columns(labels, options), options.columns.ignore});
}

Table open_label_table(const LabelOptions& labels, const DatasetOptions& options) {
  Names names = named_columns(labels, options);
  names.insert(names.end(), {"id", "label", "split"});
  Table table = open_table_of_keys(path_of(labels.file, options), options, std::move(names));
  if (table.sample().empty()) throw InputError({table.path()}, "the table has no rows; give it one for each label");
  return table;
}

/// Where the vertices at one end of the labels are.
struct EndPlace {
  Index table = 0;
  std::string prefix;
};

EndPlace place_of(const RelationEnd& end, int side, const Tables& tables, const Location& where) {
  const GraphTypes& imported = tables.types;
  if (tables.is_plain() && !imported.have_own_columns) {
    const VertexIds& ids = tables.vertices.front().ids;
    const bool has_two_sets = ids.size() > 0 && ids.name(0).starts_with(kSidePrefixes[0]);
    return {0, has_two_sets ? std::string(kSidePrefixes.at(side)) : ""};
  }
  Names types = names_among(imported.vertices);
  for (const VertexTable& table : tables.vertices) {
    if (!tables.is_plain()) types.push_back(table.type);
  }
  const auto found = std::ranges::find(types, end.type);
  if (found == types.end())
    throw InputError(where, fmt::format("dataset.labels names the type {}, and the graph has {}; name one of those, "
                                        "with the column of its key, as in {{{}: COLUMN}}",
                                        quote(end.type), quote_some(types), types.front()));
  return tables.is_plain() ? EndPlace{0, end.type + ":"} : EndPlace{static_cast<Index>(found - types.begin())};
}

/// Appends the rows of one file.
class LabelFileReader {
 public:
  LabelFileReader(Table& table, const LabelOptions& labels, const ReadRequest& request, Tables& tables)
      : table_(&table), request_(&request), rows_(&tables.labels) {
    const auto add_end = [&](const RelationEnd& end, const std::string& key, Index& type) {
      const EndPlace place = place_of(end, count_of(ends_), tables, {table.path()});
      ends_.emplace_back(table, columns_of(end, request.options), "dataset.labels." + key,
                         tables.vertices[type = place.table], place.prefix);
    };
    add_end(labels.are_of_pairs() ? labels.source : labels.vertex, labels.are_of_pairs() ? "source" : "vertex",
            rows_->type);
    if (labels.are_of_pairs()) add_end(labels.target, "target", rows_->target_type);
    if (labels.time.dates_rows())
      times_.emplace(table, labels.time, "dataset.labels.time", tables, "remove such rows, since a label needs a time");
    if (!labels.split.empty() && labels.split != "none") split_ = table.require(labels.split, "the labels' split");
  }

  void read(std::optional<Split> split_of_all, LabelColumns& values) {
    Table& table = *table_;
    Subjects& subjects = rows_->subjects;
    std::int64_t rows = 0;
    while (table.next()) {
      if (std::ranges::any_of(ends_, [&](const KeyReader& end) { return end.is_missing_in(table); })) continue;
      ++rows;
      const Index vertex = ends_.front().read(table, 0);
      const Index target = ends_.size() > 1 ? ends_.back().read(table, 0) : vertex;
      if (vertex == kUnknownVertex || target == kUnknownVertex) continue;
      subjects.vertices.push_back(vertex);
      if (ends_.size() > 1) subjects.targets.push_back(target);
      if (times_) times_->add_row(table);
      if (split_of_all || split_)
        rows_->splits.push_back(split_of_all ? bit_of(*split_of_all) : split_in(table, *split_));
      rows_->labels.lines.push_back(table.line());
      values.add_row(table);
    }
    for (const KeyReader& end : ends_) end.report(rows, request_->options.drop_unknown);
    if (times_) std::ranges::copy(times_->finish(table, *request_->log), std::back_inserter(subjects.times));
  }

 private:
  Table* table_;
  const ReadRequest* request_;
  LabelTable* rows_;
  std::vector<KeyReader> ends_;
  std::optional<RowTimes> times_;
  std::optional<std::size_t> split_;
};

void require_ends(const LabelOptions& labels, const Location& where) {
  const bool has_both = !labels.source.type.empty() && !labels.target.type.empty();
  if (labels.are_of_pairs() ? has_both && labels.vertex.type.empty() : !labels.vertex.type.empty()) return;
  throw InputError(where,
                   "dataset.labels does not say what its rows are about; give it either a vertex, as in vertex: "
                   "{user: user_id}, or both a source and a target");
}

}  // namespace

LabelOptions with_usual_columns(LabelOptions labels, const Table& table, const std::string& time_key,
                                const ReadRequest& request) {
  const auto usual = [&](const Names& names) {
    const std::optional<std::size_t> column = table.find(names);
    return column ? table.column_key(*column) : "";
  };
  const auto is_absent = [&](const std::string& name) { return !table.resolve(name); };
  if (labels.vertex.type.empty() && !labels.are_of_pairs()) labels.vertex.type = usual({"id", "vertex", "node"});
  if (labels.label.empty()) labels.label = {"label"};
  if (request.predicts() && std::ranges::any_of(labels.label, is_absent)) labels.label.clear();
  if (labels.split.empty() || (request.predicts() && is_absent(labels.split))) labels.split = usual({"split"});
  if (!request.reads_times()) labels.time = {"none"};
  seek_time(table, free_columns(table, labels, request.options), RowKind::events, time_key, *request.log, labels.time);
  return labels;
}

Names columns_of_labels_in(const std::filesystem::path& path, const DatasetOptions& options) {
  const LabelOptions& labels = options.labels;
  if (std::error_code absent;
      labels.file.empty() || !std::filesystem::equivalent(path, path_of(labels.file, options), absent))
    return {};
  Names names = labels.label;
  if (!labels.split.empty() && labels.split != "none") names.push_back(labels.split);
  return names;
}

ReadRequest with_label_table(ReadRequest request) {
  LabelOptions& labels = request.options.labels;
  request.dates_labels = request.runs_weights && request.trained.times.is_dated;
  request.labels_pairs = request.runs_weights && request.trained.labels_pairs;
  if (request.asks_for_links() || labels.file.empty()) return request;
  request.log->use({"labels"});

  std::error_code absent;
  const bool is_imported = std::filesystem::exists(request.options.path / "graft_version.npy", absent);
  if ((request.predicts() || is_imported) && !std::filesystem::exists(path_of(labels.file, request.options), absent)) {
    labels = {};
    return request;
  }
  const Table table = open_label_table(labels, request.options);
  labels = with_usual_columns(labels, table, "dataset.labels.time", request);
  require_ends(labels, {table.path()});
  request.dates_labels = request.dates_labels || labels.time.dates_rows();
  request.labels_pairs = labels.are_of_pairs();
  return request;
}

void read_labels(std::span<const LabelFile> files, const LabelOptions& labels,
                 const std::function<Table(const std::filesystem::path&)>& open, const ReadRequest& request,
                 Tables& tables) {
  tables.labels = {{.origin = files.front().path.string()}};
  std::vector<std::size_t> columns(labels.label.size());
  LabelColumns values(columns, request, tables.labels.labels);
  for (const LabelFile& file : files) {
    Table table = open(file.path);
    table.append(request.added.get());
    std::ranges::transform(labels.label, columns.begin(),
                           [&](const std::string& name) { return table.require(name, "the label"); });
    LabelFileReader(table, labels, request, tables).read(file.split, values);
    if (tables.labels.subjects.size() == 0)
      throw InputError({file.path}, "no row names a vertex; check the columns under dataset.labels");
    if (&file == &files.back()) values.finish(table);
  }
}

void read_label_table(const LabelOptions& labels, const ReadRequest& request, Tables& tables) {
  const DatasetOptions& options = request.options;
  const auto open = [&](const std::filesystem::path& /*path*/) { return open_label_table(labels, options); };
  read_labels(std::array{LabelFile{path_of(labels.file, options)}}, labels, open, request, tables);

  // The readers of vertices, and of labelled edges, name their own unused columns.
  const auto is_label_file = [&](const auto& one) { return one.second.file == labels.file; };
  if (labels.file != options.labels.file || std::ranges::any_of(options.vertices, is_label_file)) return;
  const Table table = open_label_table(labels, options);
  report_unused_columns(table, free_columns(table, labels, options), options, "a table of labels has no features");
}

}  // namespace graft
