#pragma once

#include <span>

#include "datasets/src/encode/label_texts.hpp"
#include "datasets/src/table/table.hpp"

namespace graft {

/// Reads the columns of labels. Where those are only shown beside predictions, nothing in them is an error.
class LabelColumns {
 public:
  /// The `columns` and the `labels` must outlive it.
  LabelColumns(std::span<const std::size_t> columns, const ReadRequest& request, RawLabels& labels);

  void add_row(Table& table);
  void finish(const Table& table);

 private:
  std::span<const std::size_t> columns_;
  ReadRequest request_;
  RawLabels* labels_;
  bool only_shown_;
  LabelTexts texts_;
};

/// That of the current row.
SplitBits split_in(const Table& table, std::size_t column);

}  // namespace graft
