#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "comm/src/transport/transport.hpp"
#include "core/src/util/stopwatch.hpp"

namespace graft {

/// Notices that a rank has failed, and sees that the job ends with one message. The progress thread's.
///
/// The ranks form a ring, in which each sends a heartbeat to the next. One that misses its neighbour's holds a *roll
/// call*, which tells a lost neighbour from being cut off oneself. Verdicts go to the lowest rank left, which shows the
/// first; if that has not ended the job soon after, the rank shows its own.
class FailureDetector {
 public:
  /// `hosts` are by rank.
  FailureDetector(Transport& transport, std::vector<std::string> hosts);

  void set_timeout(double seconds) { timeout_seconds_ = seconds; }
  double timeout_seconds() const { return timeout_seconds_; }
  void set_phase(std::string phase);

  void heard(int peer);
  /// Call it at least every `kTickSeconds`.
  void tick();

  /// For an error on this rank.
  void fail(int status, const std::string& message, int speaker = 0);
  /// For an error that a lost peer may have caused, whose loss is then reported in its place.
  void suspect(const std::string& message);

  bool is_ending() const { return verdict_ || roll_call_; }

  static constexpr double kTickSeconds = 0.02;

 private:
  struct Verdict {
    int status = 0;
    std::string message;
    Stopwatch age;
  };

  struct RollCall {
    double seconds_left = 0;
    std::string error;  // empty if silence is the cause
    std::set<int> missing;
  };

  int watched() const { return (transport_->rank() + transport_->size() - 1) % transport_->size(); }
  void notify_others(const std::string& topic);
  void call_roll(RollCall call);
  void close_roll_call(const RollCall& call);
  std::string name(int rank) const;
  std::string loss_of(const std::set<int>& missing, const char* what) const;
  void announce(int status, const std::string& message);

  Transport* transport_;
  std::vector<std::string> hosts_;
  double timeout_seconds_ = kDefaultTimeoutSeconds;
  std::string phase_;
  Stopwatch since_tick_;
  Stopwatch since_beat_;
  double silent_seconds_ = 0;
  std::optional<RollCall> roll_call_;
  std::optional<Verdict> verdict_;
  std::optional<Verdict> announced_;  // by this rank
  bool explained_ = false;            // by any rank
};

}  // namespace graft
