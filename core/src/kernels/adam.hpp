#pragma once

#include "core/src/kernels/matrix.hpp"

namespace graft {

/// One step of Adam on a parameter, `out`, in one pass.
struct AdamStep {
  ConstMatrix gradient;
  Matrix mean;
  Matrix square;
  Matrix out;
  float decay = 1;         // AdamW's factor
  float weight_decay = 0;  // Adam's, which is a part of the gradient
  float mean_rate = 0;     // 1 - beta
  float square_rate = 0;
  float step_size = 0;          // the learning rate over the mean's correction
  float square_correction = 1;  // its root
  float epsilon = 0;
};

/// The gradient has a row for each of the `rows`, and no other row changes.
void adam_step(const AdamStep& job, RowSet rows);

}  // namespace graft
