#pragma once

#include <mutex>
#include <string>

#include "core/src/util/stopwatch.hpp"

namespace graft {

/// Logs how far a long phase of the set-up has come, and what remains. A phase that ends within `quiet_seconds` logs
/// nothing. Any thread may advance it.
class PhaseProgress {
 public:
  PhaseProgress(std::string phase, double total, double quiet_seconds = 2);

  void advance(double amount = 1);
  void reach(double done);

  /// For the whole process. All ranks but one are silent.
  static void set_silent(bool silent);

 private:
  void log_if_due();

  std::string phase_;
  double total_;
  double due_seconds_;
  double done_ = 0;
  Stopwatch watch_;
  std::mutex mutex_;
};

}  // namespace graft
