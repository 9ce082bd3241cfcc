#pragma once

#include <span>
#include <vector>

#include "runtime/src/device/adam_step.hpp"
#include "runtime/src/train/updates/optimizer.hpp"

namespace graft {

/// PyTorch's Adam or AdamW, as the options ask, under their schedule.
class Adam final : public Optimizer {
 public:
  /// The options must outlive it. `gpu` is null for the processor.
  Adam(std::vector<at::Tensor> parameters, const TrainOptions& options, Gpu* gpu);

  double rate(std::int64_t epoch) const override;
  void set_epoch(std::int64_t epoch) override { epoch_ = epoch; }
  void step() override;
  bool is_finite() const override;
  void save(TrainingState& state) const override;
  void restore(const TrainingState& state) override;

  /// Updates only these rows of the one parameter.
  void step_rows(const SelectedRows& rows);

  /// By parameter.
  std::span<AdamState> states() { return states_; }
  /// The same for one, with moments of zeros if it has none yet.
  AdamState& started_state(std::size_t index);

 private:
  AdamRates rates() const;

  std::vector<at::Tensor> parameters_;
  std::vector<AdamState> states_;
  const TrainOptions* options_;
  Gpu* gpu_;
  std::int64_t epoch_ = 1;
};

}  // namespace graft
