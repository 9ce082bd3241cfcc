#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/src/config/dataset_options.hpp"
#include "datasets/src/table/added_rows.hpp"
#include "datasets/src/table/cell_numbers.hpp"
#include "datasets/src/table/line_cells.hpp"
#include "datasets/src/table/parted_table.hpp"
#include "datasets/src/table/text_file.hpp"

namespace graft {

/// Rows of cells in a text file, as people and programs save them. It finds the separator and the header from the first
/// rows, and skips comments, empty rows and a title. What it cannot decide is an InputError that names a key.
///
/// A Parquet table comes as the text that it would be in CSV. It and a folder of parts have the numbers of their rows
/// for lines.
class Table {
 public:
  enum Header : std::uint8_t { kUnknown, kPresent, kAbsent };
  struct Format {
    TextOptions text;
    Header header = kUnknown;
    std::unordered_set<std::string> names;                        // a row with two of them is a header
    std::function<bool(std::span<const std::string>)> is_header;  // and so is one that this accepts
    std::set<std::string> inherited;                              // as in DatasetOptions
  };
  struct Row {
    std::int64_t line = 0;
    std::vector<std::string> cells;
  };

  /// The format of the edges' table or of the vertices' tables, by `kind`: Headers::edges or Headers::nodes.
  static Format format_for(Headers kind, const DatasetOptions& options, std::vector<std::string> names = {});

  Table(const std::filesystem::path& path, Format format);

  const std::filesystem::path& path() const { return path_; }
  bool is_typed() const { return is_typed_; }
  /// Whether it is a file of text, with the separator that MovieLens has.
  bool has_colons() const { return separator_ == kColons; }
  TextOptions text_options() const;
  /// The decimal mark that such a table has if nothing tells otherwise.
  char usual_mark() const { return separator_ == ';' ? ',' : '.'; }
  std::size_t width() const { return width_; }
  /// The first rows, before `next` is called.
  const std::deque<Row>& sample() const { return ahead_; }
  /// Whether most of the sample's cells in a column that are not empty are numbers.
  bool is_numeric(std::size_t column, std::size_t first_row = 0) const;
  /// The share of a column's filled cells, in the sample, for which `holds` is true.
  double share_of_cells(std::size_t column, const std::function<bool(const std::string&)>& holds) const;
  /// The length of the vectors that a column has in the sample, or 0 if it has anything else.
  std::int64_t vector_length(std::size_t column) const;
  /// Throws InputError for a column of a type that has no form as a cell, or that the added rows lack.
  void require_readable(std::size_t column) const;

  /// Whether it is left to the caller to tell if the sample's first row is a header.
  bool header_is_undecided() const { return format_.header == kUnknown && !ahead_.empty(); }
  /// Whether that row has a known name, or has only words where the others have numbers, dates or codes.
  bool first_row_reads_as_header() const;
  void take_header();
  /// Empty without a header.
  std::span<const std::string> header() const { return header_.cells; }

  /// Whether the header leaves a column without a name, as pandas and R do for their row index.
  bool is_row_index(std::size_t column) const;
  /// Whether pandas has written the column as a DataFrame's index, with or without a name.
  bool is_index(std::size_t column) const;
  /// Whether pandas has left out an index that counts the rows from 0.
  bool counts_rows() const { return parts_ && parts_->counts_rows(); }
  /// The first of `names` that the header has, in any letter case.
  std::optional<std::size_t> find(std::span<const std::string> names) const;
  /// A column by its name, or by its number from 1 or from -1.
  std::optional<std::size_t> resolve(const std::string& name) const;
  /// The column that the user has named with `key`, by name or by number.
  std::size_t require(const std::string& name, const std::string& key) const;
  /// Those that none of these lists names, in rising order.
  std::vector<std::size_t> columns_besides(std::initializer_list<std::vector<std::string>> lists) const;
  std::string column_text(std::size_t column) const;
  /// What a key calls the column: its name, or else its number.
  std::string column_key(std::size_t column) const;

  /// After its own rows come those of its file among `files`, which may be null. That may be saved in another way, and
  /// its columns are matched by name; those that it lacks are empty. Call it once the header is taken.
  void append(AddedRows* files);
  /// The table that the row is from: this or the added one.
  const Table& source() const { return is_in_added_ ? *added_ : *this; }
  /// Whether that one has the column.
  bool source_has(std::size_t column) const { return !is_in_added_ || places_in_added_[column]; }

  bool next();
  const std::string& cell(std::size_t column) const { return row_.cells[column]; }
  /// Whether the cell says that there is no value.
  bool is_null(std::size_t column) const;
  /// A cell that can be an id, in the spelling that all tables share.
  const std::string& id(std::size_t column);
  /// The ids in several columns, joined by |. One that is part of an id gets a backslash.
  std::string key(std::span<const std::size_t> columns);
  std::optional<double> try_number(std::size_t column) { return numbers_.read(cell(column), row_.line); }
  /// A number within float32's range, or true or false. Anything else is an error that ends in `remedy`.
  double exact_number(std::size_t column, std::string_view remedy);
  float number(std::size_t column, std::string_view remedy) { return static_cast<float>(exact_number(column, remedy)); }
  std::int64_t line() const { return row_.line; }
  Location where() const { return {source().path(), row_.line}; }
  [[noreturn]] void reject(std::size_t column, std::string_view expected) const;

 private:
  struct Line {
    std::int64_t number = 0;
    std::string text;
  };

  void open_parts();
  void set_header(Row header);
  bool stands_out_in_first_row(std::size_t column) const;
  void open_text();
  void choose_separator();
  int count_names(std::span<const std::string> cells) const;
  void find_header();
  bool read_line(Line& line);
  bool is_comment(const Line& line) const;
  bool read_row(Row& row);
  bool next_own();
  bool next_added();
  void require_in_added(std::size_t column) const;

  std::filesystem::path path_;
  std::unique_ptr<TextFile> file_;  // it has this or the next
  std::unique_ptr<PartedTable> parts_;
  bool is_typed_;
  Format format_;
  CellNumbers numbers_;
  char separator_ = 0;  // none if the table has one column
  std::size_t width_ = 1;
  std::deque<Line> lines_;  // read ahead, to choose the separator
  std::deque<Row> ahead_;
  Row header_;
  std::unordered_multimap<std::string, std::size_t> columns_by_name_;  // in lower case
  std::vector<bool> has_codes_;                                        // by column: NA is a name there
  Row row_;
  Line line_;
  std::unique_ptr<Table> added_;
  std::vector<std::optional<std::size_t>> places_in_added_;  // by column
  bool is_in_added_ = false;
};

/// The user's choice of columns, without those that the weights brought and `table` lacks. Of the columns to ignore,
/// only those that it has, since the others may be another table's.
ColumnOptions columns_for(const Table& table, const DatasetOptions& options);

}  // namespace graft
