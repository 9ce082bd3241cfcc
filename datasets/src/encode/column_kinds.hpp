#pragma once

#include <span>
#include <string_view>

#include "datasets/src/data/cell_store.hpp"
#include "datasets/src/data/column_encoding.hpp"

namespace graft {

/// A column's kind, unless the user has given it, and the separator or length that goes with it. `cells` is a sample
/// of those that are not empty. docs/tables.md has the rules.
ColumnEncoding choose_kind(const CellStore::Column& column, std::span<const std::string_view> cells, std::int64_t rows);

/// Whether a cell of a column of numbers, dates or vectors has none.
bool is_gap(std::string_view cell);

/// The one spelling of a category. Programs write one number as 3 and 3.0, and one truth as True and TRUE.
std::string_view usual_spelling(std::string_view cell);

/// None is a category, as among None, Low and High.
bool is_missing_category(std::string_view cell, Spelling spelling);

/// A logarithm that takes 0 and negative amounts too.
double signed_log(double value);

}  // namespace graft
