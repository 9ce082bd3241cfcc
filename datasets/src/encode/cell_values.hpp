#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "datasets/src/data/cell_store.hpp"
#include "datasets/src/data/column_encoding.hpp"
#include "datasets/src/table/cell_numbers.hpp"

namespace graft {

/// Reads the cells of one column as its kind asks. A cell that does not suit it is an InputError.
class CellValues {
 public:
  /// For dates, it looks through the column for their order; the encoding's own counts where that does not tell.
  CellValues(CellStore& store, std::size_t column, const ColumnEncoding& encoding);

  DateOrder date_order() const { return date_order_; }
  /// A number, its logarithm, or a date's days; none for a gap.
  std::optional<double> scalar(std::int64_t row, std::string_view cell);
  /// Empty for a gap, and valid until the next call.
  std::span<const double> vector(std::int64_t row, std::string_view cell);
  /// The positions that a cell lists, valid until the next call.
  std::span<const double> indices(std::int64_t row, std::string_view cell);
  /// After the last cell.
  void finish() const;

  [[noreturn]] void reject(std::int64_t row, std::string_view cell, const std::string& expected) const;

 private:
  std::optional<double> number(std::int64_t row, std::string_view text);
  std::optional<double> days(std::int64_t row, std::string_view cell) const;
  std::optional<double> amount(std::int64_t row, std::string_view cell);

  const CellStore* store_;
  const ColumnEncoding* encoding_;
  std::vector<CellNumbers> numbers_;  // by the store's file
  DateOrder date_order_ = DateOrder::automatic;
  std::vector<double> vector_;
  std::string_view unit_;  // of the amounts so far
};

}  // namespace graft
