#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/src/util/archive.hpp"
#include "core/src/util/stopwatch.hpp"

namespace graft {

struct Interval {
  std::string name;
  double start_seconds = 0;
  double seconds = 0;
};

void fields(auto& archive, MaybeConst<Interval> auto& self) { archive(self.name, self.start_seconds, self.seconds); }

/// What a rank did when. All ranks make theirs just after a barrier, so the clocks agree to about one latency.
struct Timeline {
  Stopwatch clock;
  std::vector<Interval> intervals;
};

/// Where a rank's time in passes went, in seconds.
struct TimeSpent {
  double total = 0;
  double aggregating = 0;
  double waiting_for_rows = 0;
  double waiting_for_gradients = 0;
  Timeline* timeline = nullptr;  // while the pass is traced

  double waiting() const { return waiting_for_rows + waiting_for_gradients; }
  double computing() const { return total - waiting(); }
};

/// Adds its lifetime to an account of `time`, if one is given, and to the timeline, if there is one.
class Timed {
 public:
  Timed(TimeSpent& time, const char* name, double TimeSpent::* account = nullptr)
      : time_(&time), name_(name), account_(account) {}
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;
  ~Timed();

 private:
  TimeSpent* time_;
  const char* name_;
  double TimeSpent::* account_;
  double start_seconds_ = time_->timeline != nullptr ? time_->timeline->clock.seconds() : 0;
  Stopwatch watch_;
};

/// Writes the intervals of each rank in Chrome's trace event format, which Perfetto opens.
void write_timelines(const std::filesystem::path& path, const std::vector<std::vector<Interval>>& ranks);

}  // namespace graft
