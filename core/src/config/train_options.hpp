#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "core/src/config/metric.hpp"
#include "core/src/util/names.hpp"

namespace graft {

enum class ScheduleType : std::uint8_t { constant, cosine, step };
constexpr auto names_of(ScheduleType /*any*/) { return std::array{"constant", "cosine", "step"}; }

enum class OptimizerKind : std::uint8_t { adam, adamw };
constexpr auto names_of(OptimizerKind /*any*/) { return std::array{"adam", "adamw"}; }

struct ScheduleOptions {
  ScheduleType type = ScheduleType::constant;
  std::int64_t warmup_epochs = 0;
  std::int64_t step_epochs = 50;
  double step_factor = 0.5;
};

/// The fan-out of a hop that takes all neighbours, as in PyG.
inline constexpr std::int64_t kAllNeighbours = -1;

struct TrainOptions {
  std::int64_t epochs = 200;
  std::int64_t batch_size = 0;         // 0: all
  std::vector<std::int64_t> fanout;    // from the outputs inward
  std::int64_t updates_per_epoch = 0;  // 0: one for each batch
  double lr = 0.01;
  double weight_decay = 0;
  OptimizerKind optimizer = OptimizerKind::adam;
  double clip_grad_norm = 0;  // 0: no clipping
  std::int64_t seed = 0;
  std::int64_t eval_every = 1;
  std::int64_t checkpoint_every = 50;
  bool resume = false;
  double max_seconds = 0;  // 0: no budget
  ScheduleOptions schedule;
  std::vector<Metric> metrics;  // empty: the task's
  std::int64_t patience = 0;
  bool balance_classes = false;  // this and the next are the one key class_weights
  std::vector<double> class_weights;
  std::string positive_class;
  bool favor_rare_class = true;
  std::int64_t trace_epochs = 0;
  bool tensorboard = false;

  bool evaluates_after(std::int64_t epoch) const {
    return epoch == epochs || (eval_every > 0 && epoch % eval_every == 0);
  }
};

}  // namespace graft
