#include "runtime/src/train/updates/learning_rate.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace graft {

double learning_rate(const TrainOptions& options, std::int64_t epoch) {
  const ScheduleOptions& schedule = options.schedule;
  if (schedule.type == ScheduleType::cosine) epoch = std::min(epoch, options.epochs);  // a session may run longer
  if (epoch <= schedule.warmup_epochs)
    return options.lr * static_cast<double>(epoch) / static_cast<double>(schedule.warmup_epochs);
  const auto done = static_cast<double>(epoch - 1 - schedule.warmup_epochs);
  if (schedule.type == ScheduleType::step)
    return options.lr * std::pow(schedule.step_factor, std::floor(done / static_cast<double>(schedule.step_epochs)));
  if (schedule.type == ScheduleType::cosine)
    return options.lr *
           (1 + std::cos(std::numbers::pi * done / static_cast<double>(options.epochs - schedule.warmup_epochs))) / 2;
  return options.lr;
}

}  // namespace graft
