#pragma once

#include <optional>
#include <span>

#include "datasets/src/data/joined_tables.hpp"
#include "datasets/src/table/time_column.hpp"

namespace graft {

/// The columns of a table of edges that tell a link task which split a row is in, and whether it is a link at all.
class LinkColumns {
 public:
  std::optional<std::size_t> split;
  std::optional<TimeColumn> time;
  std::optional<std::size_t> label;

  /// Takes the columns that the keys `prefix`.split and `prefix`.time, under dataset, name with these values.
  void find_named(const Table& table, const std::string& prefix, const std::string& split_name,
                  const std::string& time_name, const ReadRequest& request);
  void take_time(const Table& table, std::size_t column);
  /// Takes the one among the `free` columns that tells when each edge came about, if any does. Throws InputError if
  /// several may. The Choice for `prefix`.time has its `effect`, followed by the column.
  void find_time(const Table& table, std::span<const std::size_t> free, const std::string& prefix,
                 const std::string& effect);
  /// Finds the column of labels among the `free` ones: by its name, or without a header by its cells.
  void find_label(const Table& table, std::span<const std::size_t> free, const ColumnOptions& given);
  bool uses(std::size_t column) const {
    return column == split || (time && column == time->column()) || column == label;
  }

  /// A row of the weight 0 is no link either.
  void add_row(const Table& table, float weight = 1);
  /// Sets the splits and the times, and moves the rows that are no links from `edges` to the non-edges.
  void finish(const Table& table, EdgeList& edges, RawLinks& links, TimeForms& forms, ReadingLog& log);

 private:
  bool says_no_link(const Table& table, std::size_t column);

  std::optional<Choice> found_time_;
  std::vector<SplitBits> splits_;
  std::vector<bool> is_labelled_no_link_;
  std::vector<bool> weighs_nothing_;
};

}  // namespace graft
