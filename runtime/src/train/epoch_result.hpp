#pragma once

#include "comm/src/failure/stop_signals.hpp"
#include "runtime/src/output/results.hpp"
#include "runtime/src/train/replanning/drift.hpp"

namespace graft {

/// One epoch as rank 0 sees it.
struct EpochResult {
  EpochRecord record;
  EpochTimes times;
  bool weights_are_finite = true;
  std::vector<StopRequest> stop_requests;  // by rank
};

}  // namespace graft
