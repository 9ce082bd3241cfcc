#include "core/src/util/text.hpp"
#include "datasets/src/readers/edges/pair_tables.hpp"
#include "datasets/src/tools/tools.hpp"

namespace graft {
namespace {

VertexIds ids_of(const Dataset& dataset) {
  VertexIds ids(dataset.ids.empty() ? static_cast<Index>(dataset.info.vertices) : 0);
  for (const std::string& id : dataset.ids) ids.add(id);
  return ids;
}

/// Finds vertices by the keys that the user knows them by, which lack their type or their side.
class KeyFinder {
 public:
  explicit KeyFinder(const Dataset& dataset) : ids_(ids_of(dataset)), types_(&dataset.info.schema.types) {
    for (Index type = 0; types_->have_own_columns && type < count_of(types_->vertices); ++type)
      prefixes_.push_back(types_->prefix_of(type));
    if (prefixes_.empty() && ids_.name(0).starts_with(kSidePrefixes[0])) prefixes_.emplace_back(kSidePrefixes[0]);
  }

  /// Without a `type`, a key that several types have is that of the labelled one, if there is one.
  std::vector<Index> operator()(const std::string& key, const std::string& type) const {
    const std::string preferred =
        types_->have_own_columns && !type.empty() ? type + ":" : types_->prefix_of(types_->labelled);
    if (const std::optional<Index> vertex = ids_.find(preferred + key)) return {*vertex};
    if (types_->have_own_columns && !type.empty()) return {};
    if (const std::optional<Index> vertex = ids_.find(key)) return {*vertex};
    std::vector<Index> found;
    for (const std::string& prefix : prefixes_) {
      if (const std::optional<Index> vertex = ids_.find(prefix + key)) found.push_back(*vertex);
    }
    return found;
  }

 private:
  VertexIds ids_;
  const GraphTypes* types_;
  std::vector<std::string> prefixes_;
};

/// The names that a column of ids may have, each with the type that it tells, if any.
std::vector<std::pair<std::string, std::string>> names_of_ids(const DatasetOptions& options, const GraphTypes& types) {
  std::vector<std::pair<std::string, std::string>> names{{"id", ""}, {"vertex", ""}, {"node", ""}, {"source", ""}};
  if (!options.columns.id.empty()) names.emplace_back(options.columns.id, "");
  for (const VertexType& type : types.vertices) names.emplace_back(type.name, type.name);
  for (const auto& [type, table] : options.vertices) {
    if (table.id.size() == 1) names.emplace_back(table.id.front(), type);
  }
  return names;
}

}  // namespace

std::vector<Index> read_asked_vertices(const std::filesystem::path& path, const DatasetOptions& options,
                                       const Dataset& dataset) {
  const KeyFinder find(dataset);
  auto names = names_of_ids(options, dataset.info.schema.types);
  std::vector<std::string> known{"type"};
  for (const auto& [name, type] : names) known.push_back(name);
  Table table(path, Table::format_for(Headers::nodes, DatasetOptions(), known));
  if (table.header_is_undecided()) {
    const std::string& first = table.sample().front().cells.front();
    if (find(first, "").empty() && (table.first_row_reads_as_header() || lower_case(first) == "id"))
      table.take_header();
  }

  std::erase_if(names, [&](const auto& name) { return !table.find(std::array{name.first}); });
  if (names.empty() && table.width() > 1)
    throw InputError({path}, "it has several columns; call that of the vertices id, in a header");
  const std::size_t id_column = names.empty() ? 0 : table.find(std::array{names.front().first}).value_or(0);
  const std::optional<std::size_t> type_column = table.find(std::array<std::string, 1>{"type"});
  const std::string type_of_all = names.empty() ? "" : names.front().second;

  std::vector<Index> vertices;
  while (table.next()) {
    const std::vector<Index> found = find(table.id(id_column), type_column ? table.cell(*type_column) : type_of_all);
    if (found.size() > 1) table.reject(id_column, "several types have this id; add a column called type");
    if (found.empty() && !options.drop_unknown)
      table.reject(id_column,
                   "expected the id of a vertex; remove the row, or set dataset.drop_unknown=true to skip such");
    std::ranges::copy(found, std::back_inserter(vertices));
  }
  if (vertices.empty())
    throw InputError({path}, "it names no vertex; list some ids, or leave predict.vertices out to score all");
  return vertices;
}

std::vector<Pair> read_asked_pairs(const std::filesystem::path& path, const DatasetOptions& options,
                                   const Dataset& dataset) {
  VertexIds ids = ids_of(dataset);
  EdgeList list = read_pairs(path, {options}, ids, dataset.links.are_typed ? dataset.info.schema.types : GraphTypes());
  if (options.drop_unknown) list = without_unknown(std::move(list));

  std::vector<Pair> pairs;
  list.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) pairs.push_back({edge.source, edge.target, edge.relation});
  });
  return pairs;
}

}  // namespace graft
