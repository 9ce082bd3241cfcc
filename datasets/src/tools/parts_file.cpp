#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/vertex_ids.hpp"
#include "datasets/src/table/table.hpp"
#include "datasets/src/tools/tools.hpp"

namespace graft {

std::vector<int> read_parts(const std::filesystem::path& path, const Dataset& dataset, int parts) {
  constexpr int kNone = -1;
  Table table(path, Table::format_for(Headers::nodes, DatasetOptions(), {"id", "part", "rank"}));
  if (table.header_is_undecided() && table.first_row_reads_as_header()) table.take_header();
  if (table.width() > 2) throw InputError({path}, "expected a part on each line, or an id and a part");
  const bool has_ids = table.width() == 2;
  const std::size_t id_column = table.find(std::vector<std::string>{"id"}).value_or(0);
  const std::size_t part_column = has_ids ? 1 - id_column : 0;
  const auto vertices = static_cast<Index>(dataset.info.vertices);
  VertexIds ids(dataset.ids.empty() ? vertices : 0);
  for (const std::string& id : has_ids ? std::span(dataset.ids) : std::span<const std::string>()) ids.add(id);

  const auto vertex_of = [&](const std::string& id) {
    const bool was_guarded = id.starts_with('\'') && !ids.find(id);  // by csv_cell
    return ids.find(std::string_view(id).substr(was_guarded ? 1 : 0)).value_or(kNone);
  };

  std::vector<int> owners(vertices, kNone);
  std::int64_t rows = 0;
  for (; table.next(); ++rows) {
    const auto part = parse_integer(table.cell(part_column));
    if (!part || *part < 0 || *part >= parts)
      table.reject(part_column, fmt::format("expected a part from 0 to {}, one for each rank", parts - 1));
    const std::int64_t vertex = has_ids ? vertex_of(table.id(id_column)) : rows;
    if (has_ids && (vertex == kNone || owners[vertex] != kNone))
      table.reject(id_column, "expected the id of a vertex, once");
    if (vertex < vertices) owners[vertex] = static_cast<int>(*part);
  }

  if (rows != vertices)
    throw InputError({path},
                     fmt::format("it has {} rows and the graph has {} vertices; give a part for each", rows, vertices));
  return owners;
}

void write_parts(const std::filesystem::path& lines, const std::filesystem::path& table, const Dataset& dataset,
                 std::span<const int> parts) {
  OutputFile numbers(lines);
  OutputFile rows(table);
  rows.write("id,part\n");
  for (std::int64_t vertex = 0; vertex < std::ssize(parts); ++vertex) {
    numbers.write(fmt::format("{}\n", parts[vertex]));
    rows.write(fmt::format("{},{}\n", csv_cell(dataset.id_of(vertex)), parts[vertex]));
  }
  numbers.commit();
  rows.commit();
}

}  // namespace graft
