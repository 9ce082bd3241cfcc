#pragma once

#include <graft/comm/stop_signals.hpp>

#include "drift.hpp"
#include "results.hpp"

namespace graft {

/// One epoch as rank 0 sees it.
struct EpochResult {
  EpochRecord record;
  EpochTimes times;
  bool weights_are_finite = true;
  std::vector<StopRequest> stop_requests;  // by rank
};

}  // namespace graft
