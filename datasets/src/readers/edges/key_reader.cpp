#include "datasets/src/readers/edges/key_reader.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/util/text.hpp"
#include "datasets/src/table/cell_ids.hpp"

namespace graft {

KeyReader::KeyReader(const Table& table, const std::vector<std::string>& columns, const std::string& key,
                     VertexTable& vertices, std::string prefix)
    : vertices_(&vertices), prefix_(std::move(prefix)) {
  for (const std::string& name : columns) table.require_readable(columns_.emplace_back(table.require(name, key)));
}

bool KeyReader::is_missing_in(Table& table) const {
  return has_no_key(table, columns_, vertices_->is_open ? nullptr : &vertices_->ids);
}

Index KeyReader::read(Table& table, Index row) {
  if (columns_.empty()) return row;
  const std::string key = table.key(columns_).insert(0, prefix_);
  VertexIds& ids = vertices_->ids;
  if (const std::optional<Index> vertex = vertices_->is_open ? ids.add(key) : ids.find(key)) return *vertex;
  constexpr std::size_t kMostNamed = 5;
  if (unknown_rows_++ == 0) first_unknown_ = table.where();
  if (unknown_.size() < kMostNamed && std::ranges::count(unknown_, key) == 0) unknown_.push_back(key);
  return kUnknownVertex;
}

void KeyReader::report(std::int64_t rows, bool may_drop) const {
  if (unknown_rows_ == 0) return;
  const std::string& type = vertices_->type;
  const std::string fault = fmt::format("{} of its {} rows name a {} that is not in {}, such as {}", unknown_rows_,
                                        rows, type.empty() ? "vertex" : type,
                                        type.empty() ? "the graph" : "that type's table", quote_some(unknown_));
  if (unknown_rows_ == rows)
    throw InputError(first_unknown_,
                     fault + " (ids are text: 007 is not 7); give both tables the same keys, in the same order");
  if (!may_drop)
    throw InputError(first_unknown_, fault + " (ids are text: 007 is not 7); add them there, or " + kDropRemedy);
  spdlog::warn("{}:{}: {}; they are left out", first_unknown_.file.string(), first_unknown_.line, fault);
}

bool has_no_key(Table& table, std::span<const std::size_t> columns, const VertexIds* known) {
  const auto is_null = [&](std::size_t column) { return table.is_null(column); };
  if (std::ranges::none_of(columns, is_null)) return false;
  const auto cannot_be_key = [&](std::size_t column) { return is_null(column) && is_surely_null(table.cell(column)); };
  return known == nullptr || std::ranges::any_of(columns, cannot_be_key) || !known->find(table.key(columns));
}

std::filesystem::path path_of(const std::string& file, const DatasetOptions& options) {
  namespace fs = std::filesystem;
  std::error_code absent;
  const fs::path given = options.path.empty() ? options.edges : options.path;
  const fs::path path = (fs::is_regular_file(given, absent) ? given.parent_path() : options.path) / file;
  const fs::path packed = path.string() + ".gz";
  return !fs::exists(path, absent) && fs::exists(packed, absent) ? packed : path;
}

Table open_table_of_keys(const std::filesystem::path& path, const DatasetOptions& options,
                         std::vector<std::string> names) {
  const bool has_header =
      std::ranges::none_of(names, [](const std::string& one) { return parse_integer(one).has_value(); });
  Table table(path, Table::format_for(Headers::edges, options, std::move(names)));
  if (table.header_is_undecided() && (has_header || table.first_row_reads_as_header())) table.take_header();
  return table;
}

}  // namespace graft
