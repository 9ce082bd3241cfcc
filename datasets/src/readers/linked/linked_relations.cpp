#include "datasets/src/readers/linked/linked_relations.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "core/src/util/text.hpp"
#include "datasets/src/readers/edges/edge_rows.hpp"
#include "datasets/src/readers/edges/link_columns.hpp"
#include "datasets/src/readers/linked/linked_times.hpp"
#include "datasets/src/readers/unused_input.hpp"

namespace graft {
namespace {

/// Reads the relations one after another.
class RelationReader {
 public:
  RelationReader(const ReadRequest& request, Tables& tables)
      : request_(&request), options_(&request.options), tables_(&tables) {}

  RelationTable read(const std::string& name) {
    const RelationOptions& relation = options_->relations.at(name);
    Table table = open_relation(relation, *options_);
    table.append(request_->added.get());
    std::ranges::copy(table.header(), std::back_inserter(tables_->origin.column_names));
    KeyReader sources = reader_of(table, name, "source", relation.source);
    KeyReader targets = reader_of(table, name, "target", relation.target);
    std::vector<std::size_t> free =
        table.columns_besides({keys_in(relation.file, *options_), options_->columns.ignore});

    EdgeRowColumns of_rows{.links = request_->asks_for_links() ? find_link_columns(table, name, free) : LinkColumns()};
    const LinkColumns& link_columns = *of_rows.links;
    const bool links_go_by_key = request_->asks_for_links() && !request_->predicts() && !relation.time.key.type.empty();
    if (links_go_by_key || (request_->dates_labels && relation.time.dates_rows()))
      of_rows.times.emplace(table, relation.time, "dataset.relations." + name + ".time", *tables_);

    std::int64_t rows = 0;
    bool has_edges = false;
    const auto ends_of = [&](Index row) -> std::optional<Edge> {
      if (sources.is_missing_in(table) || targets.is_missing_in(table)) return {};
      ++rows;
      const Edge edge{sources.read(table, row), targets.read(table, row)};
      if (edge.has_unknown_end()) return {};
      has_edges = true;
      return edge;
    };
    RelationTable result = read_edge_rows(table, of_rows, ends_of, *request_->log);
    result.relation = {name, type_of(relation.source), type_of(relation.target)};
    sources.report(rows, options_->drop_unknown);
    targets.report(rows, options_->drop_unknown);
    if (!has_edges) spdlog::warn("{}: the relation {} has no edges", table.path().string(), quote(name));

    std::erase_if(free, [&](std::size_t column) { return link_columns.uses(column); });
    std::vector<std::string> named = options_->columns.label;
    named.insert(named.end(), {relation.time.column, relation.split});
    std::ranges::copy(relation.time.key.columns, std::back_inserter(named));
    for (const std::string& column : named) std::erase(free, table.resolve(column));
    if (!lists_vertices(relation, *options_) && relation.file != options_->labels.file && options_->edge_features &&
        reported_.insert(relation.file).second)
      report_unused_columns(
          table, free, *options_,
          "a relation's edges have neither weights nor features; make the table a type of its own to use them");
    return result;
  }

 private:
  Index type_of(const RelationEnd& end) const {
    return static_cast<Index>(std::ranges::find(tables_->vertices, end.type, &VertexTable::type) -
                              tables_->vertices.begin());
  }

  KeyReader reader_of(const Table& table, const std::string& name, const char* side, const RelationEnd& end) const {
    return {table, end.columns, fmt::format("dataset.relations.{}.{}", name, side), tables_->vertices[type_of(end)]};
  }

  LinkColumns find_link_columns(const Table& table, const std::string& name, std::span<const std::size_t> free) const {
    const RelationOptions& relation = options_->relations.at(name);
    const std::string prefix = "relations." + name;
    LinkColumns columns;
    columns.find_named(table, prefix, relation.split, relation.time.column, *request_);
    const std::string& common_time = options_->columns.time;
    if (const auto common = table.resolve(common_time); common && relation.time.is_open() && common_time != "none") {
      columns.take_time(table, *common);
      request_->log->use({"columns.time"});
    }

    // The other columns of a table of vertices are of those, such as a date of birth.
    if (lists_vertices(relation, *options_)) return columns;
    if (relation.split.empty()) columns.split = table.resolve("split");
    columns.find_label(table, free, options_->columns);
    if (columns.label) request_->log->use({"columns.label"});
    if (!columns.time && relation.time.is_open() && common_time != "none" && request_->required != Requires::features)
      columns.find_time(table, free, prefix, fmt::format("the relation {} is dated by ", quote(name)));
    return columns;
  }

  const ReadRequest* request_;
  const DatasetOptions* options_;
  Tables* tables_;
  std::set<std::string> reported_;  // the files whose unused columns have been named
};

}  // namespace

void read_relations(const ReadRequest& request, Tables& tables) {
  RelationReader reader(request, tables);
  for (const auto& [name, relation] : request.options.relations) tables.relations.push_back(reader.read(name));
}

}  // namespace graft
