#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "datasets/src/table/parquet/module.hpp"

namespace graft {

/// The files of a folder that is one table, as Spark, Dask, DuckDB and Arrow write it, in the order of their names.
/// Numbers in the names compare by value. It takes those in Parquet if it has any, and else those in text.
std::vector<std::filesystem::path> parts_of(const std::filesystem::path& folder);

/// Whether it is a file with Parquet's ending, or a folder that has such files.
bool is_parquet(const std::filesystem::path& path);

/// The rows of one file or of a folder's parts, whose columns are matched by name. A folder such as `year=2020` gives
/// the rows below it a column, as in Hive. All failures are InputErrors.
class PartedTable {
 public:
  /// Null for a part that is empty.
  using Opener = std::function<std::unique_ptr<RowReader>(const std::filesystem::path&)>;

  PartedTable(std::filesystem::path path, Opener open);

  const std::vector<PartColumn>& columns() const { return columns_; }
  /// See RowReader::counts_rows.
  bool counts_rows() const { return counts_rows_; }
  bool next(std::vector<std::string>& cells);

 private:
  /// Returns its columns, with those of its folders; none if no part is left.
  std::vector<PartColumn> open_next_part();
  void match_columns(const std::vector<PartColumn>& of_part);

  std::filesystem::path path_;
  Opener open_;
  std::vector<std::filesystem::path> parts_;
  std::size_t opened_ = 0;
  std::vector<PartColumn> columns_;
  bool counts_rows_ = false;
  std::unique_ptr<RowReader> part_;
  std::vector<std::string> part_cells_;
  std::vector<std::size_t> places_;  // of the table's columns among the part's
};

}  // namespace graft
