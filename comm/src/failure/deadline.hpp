#pragma once

#include <thread>

namespace graft {

/// Ends the process unless it is destroyed in time. It guards MPI's calls that block, in which no FailureDetector runs.
class Deadline {
 public:
  /// `phase` is what the ranks should come to, as in "the start".
  Deadline(double seconds, const char* phase);

 private:
  std::jthread thread_;
};

}  // namespace graft
