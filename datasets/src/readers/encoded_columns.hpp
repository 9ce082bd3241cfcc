#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "datasets/src/data/joined_tables.hpp"
#include "datasets/src/table/table.hpp"

namespace graft {

/// Keeps the cells of a table's columns for their encoding.
class EncodedColumns {
 public:
  /// Takes those `offered` columns that the weights' `trained` encodings read, or else all that
  /// dataset.encode does not ignore. It warns of the others. With `are_chosen`, the user has listed them.
  EncodedColumns(const Table& table, std::span<const std::size_t> offered, bool are_chosen,
                 const EncodeOptions& options, const Encodings& trained);

  void add_row(const Table& table);
  /// Null if it has no columns.
  std::shared_ptr<CellStore> finish();

 private:
  std::vector<std::size_t> columns_;
  std::shared_ptr<CellStore> store_;
};

/// The names that may be in the header of a table that is to be encoded.
std::vector<std::string> encoded_names(const EncodeOptions& options, const Encodings& trained);

/// The same for an array, whose columns have `names` or else numbers from 1.
std::shared_ptr<CellStore> cells_of_array(FeatureSource& array, std::span<const std::string> names,
                                          const EncodeOptions& options, const Encodings& trained);

}  // namespace graft
