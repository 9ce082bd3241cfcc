#pragma once

#include <vector>

#include "partition/src/search/planner.hpp"

namespace graft {

struct EpochTimes {
  double seconds = 0;
  std::vector<double> computing;  // by rank
};

EpochTimes median_of(const std::vector<EpochTimes>& epochs);

/// Tells when a plan no longer suits its cluster, in two stages, so that noise alone never causes a new plan: first the
/// epochs stay off their expected time, and then a new measurement shows a rank or link whose change explains that.
///
/// The cost model has an error of its own, so the first epochs of a plan calibrate what is expected.
class Drift {
 public:
  /// `measured` says that this job measured the plan's cluster itself, which makes the prediction worth more trust.
  Drift(const PlanSummary& plan, bool measured);

  /// Returns by how many seconds an epoch has lately and lastingly been off; or 0.
  double observe(const EpochTimes& times);

  /// Whether the change from the plan's cluster, `then`, explains that. If not, the recent times are expected from now
  /// on.
  bool is_explained_by(const Cluster& then, const Cluster& now, double gradient_bytes);

 private:
  double deviation(const EpochTimes& times) const;
  bool has_rank_moved(const Cluster& then, const Cluster& now, const EpochTimes& recent) const;
  bool has_link_moved(const Cluster& then, const Cluster& now, double gradient_bytes, double change_seconds) const;

  const PlanSummary* plan_;
  bool measured_;
  std::vector<int> workers_;
  bool warm_ = false;
  bool calibrated_ = false;
  double least_seconds_ = 1;  // that a deviation has to last; it doubles with each false alarm
  EpochTimes expected_;
  std::vector<EpochTimes> streak_;  // that are off in the same direction
  double streak_seconds_ = 0;
};

}  // namespace graft
