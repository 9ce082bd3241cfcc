#pragma once

#include <string>
#include <vector>

#include "datasets/src/data/tables.hpp"
#include "datasets/src/table/table.hpp"

namespace graft {

/// Turns a foreign key into vertices of one table, and keeps count of the keys that name none.
class KeyReader {
 public:
  /// `key` is the setting that names the `columns`. Each id gets the `prefix`. The `vertices` must outlive it, and get
  /// the keys that they lack if they are open.
  KeyReader(const Table& table, const std::vector<std::string>& columns, const std::string& key, VertexTable& vertices,
            std::string prefix = "");

  const std::vector<std::size_t>& columns() const { return columns_; }

  bool is_missing_in(Table& table) const;
  /// Without columns, the vertex is the table's `row`. An unknown key gives kUnknownVertex.
  Index read(Table& table, Index row);
  /// Throws InputError if any of so many `rows` had such a key, unless it `may_drop` them.
  void report(std::int64_t rows, bool may_drop) const;

 private:
  VertexTable* vertices_;
  std::string prefix_;
  std::vector<std::size_t> columns_;
  std::int64_t unknown_rows_ = 0;
  Location first_unknown_;
  std::vector<std::string> unknown_;
};

/// Whether the current row has no key in these columns, as a foreign key may not. A word such as NA is a key if the
/// vertices are `known`, and one has it.
bool has_no_key(Table& table, std::span<const std::size_t> columns, const VertexIds* known);

/// A table that a key under dataset.vertices, dataset.relations or dataset.labels names.
std::filesystem::path path_of(const std::string& file, const DatasetOptions& options);

/// Opens one whose rows refer to vertices, by columns with these `names`.
Table open_table_of_keys(const std::filesystem::path& path, const DatasetOptions& options,
                         std::vector<std::string> names);

}  // namespace graft
