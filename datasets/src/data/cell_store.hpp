#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <graft/core/error.hpp>

#include "core/src/config/dataset_options.hpp"
#include "core/src/io/byte_source.hpp"

namespace graft {

/// The cells of the columns that are to be encoded. They wait here as text, mostly on disk, because the fitting needs
/// the split, which is known only after the last row. Several threads may read at once.
class CellStore {
 public:
  struct Column {
    std::string name;  // or else its number
    Encoding kind = Encoding::automatic;
    bool must_stay = false;  // the user has chosen it, so it is not left out for its looks
  };

  /// Where some consecutive rows are from.
  struct File {
    std::filesystem::path path;
    char usual_mark = '.';  // the decimal mark that such a table has if nothing tells otherwise
    std::int64_t first_row = 0;
  };

  CellStore(const std::filesystem::path& path, std::vector<Column> columns, TextOptions text, char usual_mark);

  /// The rows from here on are this file's.
  void begin_file(const std::filesystem::path& path, char usual_mark) { files_.push_back({path, usual_mark, rows_}); }
  void add(std::size_t column, std::string_view cell);
  void end_row(std::int64_t line);
  /// After the last row.
  void close_block();

  const std::filesystem::path& path() const { return files_.front().path; }
  const std::vector<File>& files() const { return files_; }
  std::size_t file_of(std::int64_t row) const {
    std::size_t file = files_.size() - 1;
    while (row < files_[file].first_row) --file;
    return file;
  }
  const std::vector<Column>& columns() const { return columns_; }
  const TextOptions& text_options() const { return text_; }
  std::int64_t rows() const { return rows_; }
  std::int64_t blocks() const { return std::ssize(first_rows_) - 1; }
  std::int64_t line_of(std::int64_t row) const;
  Location where(std::int64_t row) const { return {files_[file_of(row)].path, line_of(row)}; }

  /// Calls `visit(row, cell)` on a column's cells in one block of rows.
  void scan_block(std::int64_t block, std::size_t column, const auto& visit) {
    const std::string cells = read(block, column);
    std::int64_t row = first_rows_[block];
    for (std::size_t at = 0; at < cells.size(); ++row) {
      const std::string_view cell(&cells[at]);
      visit(row, cell);
      at += cell.size() + 1;
    }
  }

  void scan(std::size_t column, const auto& visit) {
    for (std::int64_t block = 0; block < blocks(); ++block) scan_block(block, column, visit);
  }

 private:
  std::string read(std::int64_t block, std::size_t column);

  std::vector<File> files_;
  std::vector<Column> columns_;
  TextOptions text_;
  std::int64_t rows_ = 0;
  std::vector<std::string> open_;  // by column: the cells since the last block, each with a zero byte after it
  std::size_t open_bytes_ = 0;
  std::vector<std::int64_t> first_rows_{0};                        // by block
  std::vector<std::int64_t> offsets_{0};                           // by block and column
  std::vector<std::pair<std::int64_t, std::int64_t>> line_jumps_;  // the rows that do not follow the line before
  std::mutex mutex_;
  Spool spool_;
};

}  // namespace graft
