#include "core/src/util/phase_progress.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

namespace graft {
namespace {

std::atomic<bool>& phases_are_silent() {
  static std::atomic<bool> silent = false;
  return silent;
}

}  // namespace

PhaseProgress::PhaseProgress(std::string phase, double total, double quiet_seconds)
    : phase_(std::move(phase)), total_(total), due_seconds_(quiet_seconds) {}

void PhaseProgress::advance(double amount) {
  const std::scoped_lock lock(mutex_);
  done_ += amount;
  log_if_due();
}

void PhaseProgress::reach(double done) {
  const std::scoped_lock lock(mutex_);
  done_ = done;
  log_if_due();
}

void PhaseProgress::set_silent(bool silent) { phases_are_silent() = silent; }

void PhaseProgress::log_if_due() {
  const double seconds = watch_.seconds();
  if (seconds < due_seconds_ || done_ <= 0 || done_ >= total_ || phases_are_silent()) return;
  due_seconds_ = seconds + std::clamp(seconds / 2, 3.0, 60.0);
  spdlog::info("{}: {:.0f}% done, about {:.0f} s left", phase_, std::floor(100 * done_ / total_),
               std::ceil(seconds * (total_ - done_) / done_));
}

}  // namespace graft
