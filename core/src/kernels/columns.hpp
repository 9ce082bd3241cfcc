#pragma once

#include "core/src/kernels/activation.hpp"

/// The passes over rows that a batch norm is made of. No result depends on the number of threads.
namespace graft {

/// Rows less their `centre`, each times its weight.
struct CentredRows {
  ConstMatrix rows;
  const float* centre = nullptr;   // by column
  const float* weights = nullptr;  // by row; none: all ones
};

/// The first row of `out` gets the weighted sum of the rows of `left`, and the second that of their products with the
/// centred rows. A `left` without data stands for those, before they are weighted.
void sum_columns(ConstMatrix left, const CentredRows& right, Matrix out);

/// out = epilogue(weights * ((rows - centre) * scale + shift) + other * other_scale), column by column. `other` may
/// have no data, and may be `out`.
struct ColumnMap {
  CentredRows centred;
  const float* scale = nullptr;
  const float* shift = nullptr;
  ConstMatrix other;
  const float* other_scale = nullptr;
};

void map_columns(const ColumnMap& map, const Epilogue& epilogue, Matrix out);

}  // namespace graft
