#include "datasets/src/readers/edges/row_times.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"

namespace graft {

RowTimes::RowTimes(const Table& table, const TimeOptions& time, const std::string& key, Tables& tables,
                   const std::string& remedy) {
  if (time.key.type.empty()) {
    table.require_readable(own_.emplace(table, table.require(time.column, key), remedy).column());
    return;
  }
  const auto named = std::ranges::find(tables.vertices, time.key.type, &VertexTable::type);
  if (named == tables.vertices.end() || named->is_open || time.key.columns.empty())
    throw InputError({table.path()}, fmt::format("{} names {}; expected a type that has a table and a time, with the "
                                                 "columns of its key, as in {{race: raceId}}",
                                                 key, quote(time.key.type)));
  keys_.emplace(table, time.key.columns, key, *named);
  named_ = &*named;
}

void RowTimes::add_row(Table& table) {
  if (own_) own_->add_row(table);
  if (keys_) vertices_.push_back(keys_->is_missing_in(table) ? kUnknownVertex : keys_->read(table, 0));
}

std::vector<double> RowTimes::finish(const Table& table, ReadingLog& log) {
  if (own_) return own_->finish(table, log.time_forms);
  if (named_->times.empty())
    throw InputError({table.path()}, fmt::format("its rows take their times from the type {0}, which has none; set "
                                                 "dataset.vertices.{0}.time to a column",
                                                 named_->type));
  std::vector<double> times(vertices_.size());
  // A row that names what is not there yet may be of any later time.
  std::ranges::transform(vertices_, times.begin(),
                         [&](Index vertex) { return vertex == kUnknownVertex ? kNever : named_->times[vertex]; });
  return times;
}

void seek_time(const Table& table, std::span<const std::size_t> free, RowKind rows, const std::string& key,
               ReadingLog& log, TimeOptions& time) {
  const std::optional<std::size_t> column = time.is_open() ? find_time_column(table, free, rows, key) : std::nullopt;
  if (!column) return;
  time.column = table.column_key(*column);
  log.choose(
      {key, yaml_text(time.column),
       fmt::format("the rows of {} are dated by {}", table.path().filename().string(), table.column_text(*column))});
}

InputError undated_labels_error(const Table& table, const std::string& finding, const std::string& key) {
  return {{table.path()},
          fmt::format(
              "{} and the labels are not, so each label would see the rows that came after it. Name the labels' times "
              "with dataset.columns.time or dataset.labels, or set {}=none if all rows came before all labels",
              finding, key)};
}

void ask_of_dated_events(const Table& table, std::span<const std::size_t> free) {
  for (const std::size_t column : free) {
    if (is_time_of_events(table, column))
      throw undated_labels_error(table, "its rows seem dated by " + table.column_text(column), "dataset.columns.time");
  }
}

}  // namespace graft
