#include "datasets/src/readers/labels/label_columns.hpp"

#include <algorithm>
#include <cmath>

#include "datasets/src/readers/vertex_columns.hpp"

namespace graft {

LabelColumns::LabelColumns(std::span<const std::size_t> columns, const ReadRequest& request, RawLabels& labels)
    : columns_(columns),
      request_(request),
      labels_(&labels),
      only_shown_(request.required == Requires::features && request.trained.outputs > 0) {
  labels.width = std::ssize(columns);
  if (only_shown_ && !request_.options.task) request_.options.task = request.trained.task;
}

void LabelColumns::add_row(Table& table) {
  for (const std::size_t column : columns_) {
    const std::string& cell = table.cell(column);
    if (columns_.size() == 1) {
      std::optional<double> number = only_shown_ ? parse_cell(cell) : table.try_number(column);
      if (const auto amount =
              number || request_.options.task != LabelKind::regression ? std::nullopt : parse_amount(cell))
        number = parse_cell(amount->number);
      texts_.add(cell, number);
    } else if (std::ranges::count(request_.options.unlabelled, cell) > 0) {
      labels_->unlabelled_found.insert(cell);
      labels_->values.push_back(NAN);
    } else if (only_shown_) {
      labels_->values.push_back(static_cast<float>(parse_cell(cell).value_or(parse_truth(cell).value_or(NAN))));
    } else {
      labels_->values.push_back(marks_no_value(cell) ? NAN : table.number(column, "leave it empty for no label"));
    }
  }
}

void LabelColumns::finish(const Table& table) {
  for (const std::size_t column : columns_) {
    if (columns_.size() > 1 && !table.header().empty()) labels_->names.push_back(table.header()[column]);
  }

  try {
    if (columns_.size() == 1 && !request_.asks_for_links()) texts_.finish(*labels_, request_);
  } catch (const InputError&) {
    if (!only_shown_) throw;
    labels_->width = 0;
  }
}

SplitBits split_in(const Table& table, std::size_t column) {
  if (const auto bits = parse_split(table.cell(column))) return *bits;
  table.reject(column, "expected train, val or test, or nothing for a row in no split");
}

}  // namespace graft
