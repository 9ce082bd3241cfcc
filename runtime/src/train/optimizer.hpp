#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>

#include "core/src/config/train_options.hpp"
#include "runtime/src/output/training_state.hpp"

namespace graft {

class Device;
class Model;

/// Updates a model's parameters from their gradients, alike on every rank.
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

/// As PyTorch's clip_grad_norm_, with the norm of further gradients if there are any. Returns the factor for those.
at::Tensor clip_gradients(const Model& model, double most, const at::Tensor& other_norm);

/// Adam or AdamW, as the options ask. They must outlive it.
std::unique_ptr<Optimizer> make_adam(const Model& model, const TrainOptions& options, const Device& device);

}  // namespace graft
