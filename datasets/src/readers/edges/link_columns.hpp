#pragma once

#include <optional>
#include <span>

#include "datasets/src/data/joined_tables.hpp"
#include "datasets/src/table/cell_dates.hpp"
#include "datasets/src/table/table.hpp"

namespace graft {

/// The columns of a table of edges that tell a link task which split a row is in, and whether it is a link at all.
class LinkColumns {
 public:
  std::optional<std::size_t> split;
  std::optional<std::size_t> time;
  std::optional<std::size_t> label;

  /// Takes the columns that the keys `prefix`.split and `prefix`.time, under dataset, name with these values.
  void find_named(const Table& table, const std::string& prefix, const std::string& split_name,
                  const std::string& time_name, const ReadRequest& request);
  /// Takes the one among the `free` columns that tells when each edge came about, if any does. Throws InputError if
  /// several may. The Choice for `prefix`.time has its `effect`, followed by the column.
  void find_time(const Table& table, std::span<const std::size_t> free, const std::string& prefix,
                 const std::string& effect);
  /// Finds the column of labels among the `free` ones: by its name, or without a header by its cells.
  void find_label(const Table& table, std::span<const std::size_t> free, const ColumnOptions& given);
  bool uses(std::size_t column) const { return column == split || column == time || column == label; }

  /// A row of the weight 0 is no link either.
  void add_row(const Table& table, float weight = 1);
  /// Sets the splits and the times, and moves the rows that are no links from `edges` to the non-edges.
  void finish(const Table& table, EdgeList& edges, RawLinks& links, ReadingLog& log);
  /// After `finish`.
  bool has_dates() const { return dates_.count > 0; }

 private:
  /// The cells of one form in the column of times.
  struct TimeForm {
    std::int64_t count = 0;
    std::int64_t first_line = 0;
    std::string first_cell;

    void see(const Table& table, std::size_t column);
  };

  void add_time(const Table& table, std::size_t column);
  bool says_no_link(const Table& table, std::size_t column);
  void settle_times(const Table& table, std::size_t column);

  std::optional<Choice> found_time_;
  std::vector<SplitBits> splits_;
  std::vector<double> times_;
  std::vector<std::pair<std::size_t, CellDate>>
      open_dates_;  // with their rows; they may start with the day or the month
  DateOrder evident_order_ = DateOrder::automatic;
  TimeForm numbers_;
  TimeForm dates_;
  TimeForm open_;
  std::vector<bool> is_labelled_no_link_;
  std::vector<bool> weighs_nothing_;
};

}  // namespace graft
