#include <spdlog/spdlog.h>

#include "core/src/util/text.hpp"
#include "datasets/src/readers/split_columns.hpp"
#include "datasets/src/readers/typed/typed_readers.hpp"

/// The tables that dataset.vertices and dataset.relations name.
namespace graft {
namespace {

namespace fs = std::filesystem;

fs::path path_of(const std::string& file, const DatasetOptions& options) {
  const fs::path path = options.path / file;
  const fs::path packed = path.string() + ".gz";
  std::error_code absent;
  return !fs::exists(path, absent) && fs::exists(packed, absent) ? packed : path;
}

/// Fills in what the options leave to their defaults: the types that only relations name, and a relation's table and
/// keys.
DatasetOptions completed(DatasetOptions options) {
  const Location where{options.path};
  if (options.relations.empty())
    throw InputError(where, "dataset.vertices is set, and dataset.relations is not; name at least one relation");
  const bool lists_tables = !options.vertices.empty();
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
      const VertexTypeOptions& type = options.vertices[end->type];
      if (end->columns.empty()) end->columns = type.id;
      if (end->columns.empty() || (!type.id.empty() && type.id.size() != end->columns.size()))
        throw InputError(
            where, fmt::format("dataset.relations.{}.{} has {} columns, and the id of {} has {}; name one for each, "
                               "as in {}: {{{}: COLUMN}}",
                               name, key, end->columns.size(), quote(end->type),
                               std::max<std::size_t>(1, type.id.size()), key, end->type));
    }
    if (relation.file.empty()) relation.file = options.vertices[relation.source.type].file;
    if (relation.file.empty())
      throw InputError(
          where, fmt::format("dataset.relations.{} has no file, and neither has its source's type; add one", name));
  }
  return options;
}

/// The keys of an untyped dataset that read this type's table.
ReadRequest request_for(const VertexTypeOptions& type, const Encodings& trained, ReadRequest request) {
  DatasetOptions& options = request.options;
  const bool has_named_labels =
      std::ranges::any_of(options.vertices, [](const auto& one) { return !one.second.label.empty(); });
  const bool is_unlabelled = type.label.empty() && (has_named_labels || request.asks_for_links());
  options.columns = {.label = is_unlabelled ? std::vector<std::string>{"none"} : type.label,
                     .split = is_unlabelled && type.split.empty() ? "none" : type.split,
                     .features = type.features,
                     .ignore = type.ignore};
  if (!type.id.empty()) {
    options.columns.id = type.id.front();
    options.columns.more_ids.assign(type.id.begin() + 1, type.id.end());
  }

  for (const auto& [name, relation] : options.relations) {  // a foreign key is no feature
    if (relation.file != type.file) continue;
    for (const auto& columns : {relation.source.columns, relation.target.columns, {relation.time, relation.split}}) {
      std::ranges::copy_if(columns, std::back_inserter(options.columns.ignore), [&](const std::string& column) {
        const auto is_in = [&](const auto& list) {
          return std::ranges::count(list, lower_case(column), lower_case) > 0;
        };
        return !column.empty() && !is_in(type.id) && !is_in(type.label) && !is_in(type.features) &&
               !(type.id.empty() && lower_case(column) == "id");
      });
    }
  }

  options.encode.is_on = true;
  for (const auto& [column, kind] : type.encode) options.encode.kinds[column] = kind;
  request.trained.encodings = trained;
  return request;
}

RawVertexType read_type(const std::string& name, const VertexTypeOptions& type, const ReadRequest& request) {
  if (type.file.empty()) return {name};
  const std::vector<VertexType>& trained = request.trained.types.vertices;
  const auto known = std::ranges::find(trained, name, &VertexType::name);
  const fs::path path = path_of(type.file, request.options);
  VertexTable table = read_vertex_table(
      path, request_for(type, known == trained.end() ? Encodings() : known->encodings, request), VertexTable::kAll);

  std::vector<std::string> named = type.ignore;
  for (const auto& [column, kind] : type.encode) named.push_back(column);
  for (const std::string& column : named) {
    if (trained.empty() && !parse_integer(column) &&
        std::ranges::count(table.header, lower_case(column), lower_case) == 0)
      throw InputError({path}, fmt::format("there is no column {} for dataset.vertices.{}; the header has {}",
                                           quote(column), name, quote_some(table.header)));
  }
  if (request.asks_for_links()) table.labels = {};
  return {
      name, std::move(table.ids), {.cells = std::move(table.cells)}, std::move(table.labels), std::move(table.splits)};
}

/// One end of a relation's edges, and the keys there that name no vertex.
class KeyReader {
 public:
  KeyReader(const Table& table, const RelationEnd& end, const std::string& key, RawVertexType& type, bool adds)
      : type_(&type), adds_(adds) {
    for (const std::string& name : end.columns) table.require_readable(columns_.emplace_back(table.require(name, key)));
  }

  bool is_empty_in(const Table& table) const {
    return std::ranges::any_of(columns_, [&](std::size_t column) { return table.cell(column).empty(); });
  }

  Index read(const Table& table) {
    const std::string key = table.key(columns_);
    if (const std::optional<Index> vertex = adds_ ? type_->ids.add(key) : type_->ids.find(key)) return *vertex;
    constexpr std::size_t kMostNamed = 5;
    if (unknown_rows_++ == 0) first_line_ = table.line();
    if (unknown_.size() < kMostNamed && std::ranges::count(unknown_, key) == 0) unknown_.push_back(key);
    return kUnknownVertex;
  }

  void report(const Table& table, std::int64_t rows) const {
    if (unknown_rows_ == 0) return;
    const std::string fault = fmt::format("{} of its {} rows name a {} that is not in that type's table, such as {}",
                                          unknown_rows_, rows, type_->name, quote_some(unknown_));
    if (unknown_rows_ == rows)
      throw InputError(
          {table.path(), first_line_},
          fault + " (ids are text: 007 is not 7, nor is 7.0); give both tables the same keys, in the same order");
    spdlog::warn("{}:{}: {}; they are left out", table.path().string(), first_line_, fault);
  }

 private:
  RawVertexType* type_;
  bool adds_;
  std::vector<std::size_t> columns_;
  std::int64_t unknown_rows_ = 0;
  std::int64_t first_line_ = 0;
  std::vector<std::string> unknown_;
};

RawRelation read_relation(const std::string& name, const ReadRequest& request, std::vector<RawVertexType>& types) {
  DatasetOptions options = request.options;
  const RelationOptions& relation = request.options.relations.at(name);
  std::vector<std::string> names = relation.source.columns;
  names.insert(names.end(), relation.target.columns.begin(), relation.target.columns.end());
  const bool has_header =
      std::ranges::none_of(names, [](const std::string& one) { return parse_integer(one).has_value(); });
  Table table(path_of(relation.file, options), Table::format_for(Headers::edges, options, names));
  if (table.header_is_undecided() && (has_header || table.first_row_reads_as_header())) table.take_header();

  const auto type_of = [&](const RelationEnd& end) {
    return static_cast<Index>(std::ranges::find(types, end.type, &RawVertexType::name) - types.begin());
  };
  const auto reader_of = [&](const RelationEnd& end, const char* side) {
    return KeyReader(table, end, fmt::format("dataset.relations.{}.{}", name, side), types[type_of(end)],
                     options.vertices.at(end.type).file.empty());
  };
  KeyReader sources = reader_of(relation.source, "source");
  KeyReader targets = reader_of(relation.target, "target");
  options.columns = {.split = relation.split.empty() ? "none" : relation.split, .time = relation.time};
  const SplitColumns split_columns(table, options);

  RawRelation result{{name, type_of(relation.source), type_of(relation.target)}};
  EdgeSpool edges(table.path().string());
  std::int64_t rows = 0;
  while (table.next()) {
    if (sources.is_empty_in(table) || targets.is_empty_in(table)) continue;  // as a foreign key may be
    ++rows;
    const Edge edge{sources.read(table), targets.read(table)};
    if (edge.has_unknown_end()) continue;
    edges.add(edge);
    if (request.asks_for_links()) split_columns.add_row(table, result.links);
  }
  sources.report(table, rows);
  targets.report(table, rows);
  if (edges.size() == 0) spdlog::warn("{}: the relation {} has no edges", table.path().string(), quote(name));
  result.edges = edges.list();
  return result;
}

}  // namespace

RawDataset read_typed_tables(const ReadRequest& request) {
  ReadRequest whole = request;
  whole.options = completed(request.options);

  std::vector<RawVertexType> types;
  for (const auto& [name, type] : whole.options.vertices) {
    if (type.file.empty() && !request.options.vertices.contains(name) && !request.options.vertices.empty())
      spdlog::warn(
          "the type {} has no table, so its vertices are those that the relations name; listing it under "
          "dataset.vertices silences this",
          quote(name));
    types.push_back(read_type(name, type, whole));
  }
  std::vector<RawRelation> relations;
  relations.reserve(whole.options.relations.size());
  for (const auto& [name, relation] : whole.options.relations) relations.push_back(read_relation(name, whole, types));

  RawDataset raw = join_types(std::move(types), std::move(relations), {request.options.path});
  raw.format = "typed tables";
  return raw;
}

}  // namespace graft
