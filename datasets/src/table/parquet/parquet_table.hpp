#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "datasets/src/table/parquet/module.hpp"

namespace graft {

/// Whether it is a file with Parquet's ending, or a folder that has such files.
bool is_parquet(const std::filesystem::path& path);

/// Throws InputError, naming `for_file`, if this Graft has no such module.
const ParquetModule& parquet_module(const std::filesystem::path& for_file);

/// A Parquet file, or a folder of parts in the order of their names. A folder such as `year=2020` gives the rows below
/// it a column, as in Hive. All failures are InputErrors.
class ParquetTable {
 public:
  explicit ParquetTable(std::filesystem::path path);

  const std::vector<ParquetColumn>& columns() const { return columns_; }
  bool next(std::vector<std::string>& cells);

 private:
  /// Returns its columns, with those of its folders.
  std::vector<ParquetColumn> open_next_part();
  void match_columns(const std::vector<ParquetColumn>& of_part);

  std::filesystem::path path_;
  std::vector<std::filesystem::path> parts_;
  std::size_t opened_ = 0;
  std::vector<ParquetColumn> columns_;
  std::unique_ptr<RowReader> part_;
  std::vector<std::string> part_cells_;
  std::vector<std::size_t> places_;  // of the table's columns among the part's
};

}  // namespace graft
