#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "datasets/src/table/table.hpp"

/// Finds the column that dates a table's rows, where no key names it.
namespace graft {

/// What a table's rows are, which decides how sure a column must look to be taken for their time.
enum class RowKind : std::uint8_t {
  events,  // any date in the row is likely to be its own
  things,  // they have other dates too, such as of birth, and numbers with names such as year
};

/// The one among the `free` columns that tells when each row came about, if any does. Throws InputError if several may;
/// its remedy sets `key`.
std::optional<std::size_t> find_time_column(const Table& table, std::span<const std::size_t> free, RowKind rows,
                                            const std::string& key);
/// Whether both its name and its cells say that it has the time at which each row happened.
bool is_time_of_events(const Table& table, std::size_t column);
/// All that may be the time.
std::vector<std::size_t> time_like_columns(const Table& table, std::span<const std::size_t> free, RowKind rows);

}  // namespace graft
