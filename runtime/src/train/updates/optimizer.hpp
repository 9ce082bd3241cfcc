#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>

#include "core/src/config/train_options.hpp"
#include "runtime/src/output/training_state.hpp"

namespace graft {

/// Updates some parameters from their gradients.
class Optimizer {
 public:
  Optimizer() = default;
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  /// The learning rate that `set_epoch` gives.
  virtual double rate(std::int64_t epoch) const = 0;
  virtual void set_epoch(std::int64_t epoch) = 0;
  /// Passes over the parameters that have no gradient.
  virtual void step() = 0;
  virtual bool is_finite() const = 0;

  virtual void save(TrainingState& state) const = 0;
  /// Throws InputError for the state of another kind of optimizer.
  virtual void restore(const TrainingState& state) = 0;
};

}  // namespace graft
