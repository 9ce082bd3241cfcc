#pragma once

#include <optional>

#include "datasets/src/readers/edges/key_reader.hpp"
#include "datasets/src/table/time_column.hpp"
#include "datasets/src/table/time_search.hpp"

namespace graft {

/// Reads the times of a table's rows, from one of its columns or through a foreign key.
class RowTimes {
 public:
  /// `key` is the setting of `time`, which must date the rows. The `tables` must outlive it, and a type that `time`
  /// names must have its times by the call of `finish`. The `remedy` is as for a TimeColumn.
  RowTimes(const Table& table, const TimeOptions& time, const std::string& key, Tables& tables,
           const std::string& remedy = "");

  bool uses(std::size_t column) const { return own_ && own_->column() == column; }
  void add_row(Table& table);
  std::vector<double> finish(const Table& table, ReadingLog& log);

 private:
  std::optional<TimeColumn> own_;
  std::optional<KeyReader> keys_;
  const VertexTable* named_ = nullptr;
  std::vector<Index> vertices_;
};

/// Takes the one among the `free` columns that dates the rows, if `time` is open and one does. `key` is its setting.
void seek_time(const Table& table, std::span<const std::size_t> free, RowKind rows, const std::string& key,
               ReadingLog& log, TimeOptions& time);

/// `finding` says what dates the table's rows, and `key` is the setting that undates them.
InputError undated_labels_error(const Table& table, const std::string& finding, const std::string& key);

/// For undated labels: throws that error if one of the `free` columns surely has the times of events.
void ask_of_dated_events(const Table& table, std::span<const std::size_t> free);

}  // namespace graft
