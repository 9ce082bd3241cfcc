#include "datasets/src/encode/cell_values.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/array_store.hpp"
#include "datasets/src/data/features.hpp"
#include "datasets/src/encode/column_kinds.hpp"
#include "datasets/src/table/cell_dates.hpp"
#include "datasets/src/table/cell_lists.hpp"

namespace graft {
namespace {

bool fits_float(double value) { return std::abs(value) <= std::numeric_limits<float>::max(); }

DateOrder find_date_order(CellStore& store, std::size_t column) {
  constexpr std::size_t kAfterYear = 4;
  DateOrder order = store.text_options().dates;
  for (std::int64_t block = 0; block < store.blocks() && order == DateOrder::automatic; ++block) {
    store.scan_block(block, column, [&](std::int64_t, std::string_view cell) {
      if (order != DateOrder::automatic || cell.find_first_of("-/") >= kAfterYear) return;
      order = parse_date(cell, true).value_or(CellDate()).evident_order();
    });
  }
  return order;
}

}  // namespace

CellValues::CellValues(CellStore& store, std::size_t column, const ColumnEncoding& encoding)
    : store_(&store), encoding_(&encoding) {
  for (const CellStore::File& file : store.files())
    numbers_.emplace_back(file.path, store.text_options().decimal, true);
  if (encoding.kind == Encoding::date) date_order_ = find_date_order(store, column);
  if (date_order_ == DateOrder::automatic) date_order_ = encoding.date_order;
}

void CellValues::finish() const {
  for (std::size_t file = 0; const CellNumbers& numbers : numbers_) numbers.finish(store_->files()[file++].usual_mark);
}

std::optional<double> CellValues::number(std::int64_t row, std::string_view text) {
  return numbers_[store_->file_of(row)].read(text, store_->line_of(row));
}

std::optional<double> CellValues::scalar(std::int64_t row, std::string_view cell) {
  if (encoding_->kind == Encoding::date) return days(row, cell);
  std::optional<double> value = number(row, cell);
  if (!value) value = parse_truth(cell);
  if (!value) value = parse_clock(cell);
  if (!value) value = amount(row, cell);
  if (value && fits_float(*value)) return encoding_->kind == Encoding::log ? signed_log(*value) : *value;
  if (is_gap(cell) || (value && std::isnan(*value))) return {};
  reject(row, cell, "a finite number, without units or thousands separators");
}

std::optional<double> CellValues::amount(std::int64_t row, std::string_view cell) {
  const std::optional<Amount> found = parse_amount(cell);
  if (!found) return {};
  if (unit_.empty()) unit_ = found->unit;
  if (!found->unit.empty() && found->unit != unit_)
    reject(row, cell, fmt::format("an amount in {}, as the others are", unit_));
  return number(row, found->number);
}

std::span<const double> CellValues::indices(std::int64_t row, std::string_view cell) {
  if (is_gap(cell)) return {};
  if (!parse_vector(cell, vector_) ||
      !std::ranges::all_of(vector_, [](double index) { return is_index_below(index, kMaxFeatures); }))
    reject(row, cell, "a list of whole numbers from 0");
  std::ranges::sort(vector_);
  vector_.erase(std::ranges::unique(vector_).begin(), vector_.end());
  return vector_;
}

std::optional<double> CellValues::days(std::int64_t row, std::string_view cell) const {
  const std::optional<CellDate> date = parse_date(cell, true);
  if (!date && is_gap(cell)) return {};
  if (date && date->order_is_open && date_order_ == DateOrder::automatic) {
    throw InputError(store_->where(row), fmt::format("the date {} in the column {} may start with its day or with its "
                                                     "month; set dataset.text.dates to day_first or month_first",
                                                     quote(cell), quote(encoding_->column)));
  }
  if (const auto result = date ? date->days(date_order_) : std::nullopt) return result;
  reject(row, cell,
         date && date->order_is_open ? fmt::format("a date with its {} first, as the others have",
                                                   date_order_ == DateOrder::day_first ? "day" : "month")
                                     : "a date such as 2020-04-23 or 2020-04-23 17:05");
}

std::span<const double> CellValues::vector(std::int64_t row, std::string_view cell) {
  if (is_gap(cell)) return {};
  if (parse_vector(cell, vector_) && std::ssize(vector_) == encoding_->length &&
      std::ranges::all_of(vector_, fits_float))
    return vector_;
  reject(row, cell, fmt::format("a vector of {} finite numbers", encoding_->length));
}

void CellValues::reject(std::int64_t row, std::string_view cell, const std::string& expected) const {
  throw InputError(store_->where(row), fmt::format("the column {} has {}; expected {}. Correct the cell or empty it, "
                                                   "{}or train with another kind for the column, as in {}",
                                                   quote(encoding_->column), quote(cell), expected,
                                                   row == 0 ? "remove the row if it holds units, " : "",
                                                   override_text("dataset.encode." + encoding_->column, {"category"})));
}

}  // namespace graft
