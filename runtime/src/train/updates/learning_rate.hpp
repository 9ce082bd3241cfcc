#pragma once

#include <cstdint>

#include "core/src/config/train_options.hpp"

namespace graft {

/// The rate of an epoch's update, under the schedule. Epochs count from 1.
double learning_rate(const TrainOptions& options, std::int64_t epoch);

}  // namespace graft
