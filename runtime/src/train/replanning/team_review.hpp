#pragma once

#include <optional>
#include <vector>

#include "partition/src/plan/plan.hpp"
#include "runtime/src/train/replanning/drift.hpp"

namespace graft {

/// What the next plan should be made with.
struct Correction {
  std::vector<int> team;
  double work_factor = 1;     // as in the PlanOptions
  double gained_seconds = 0;  // in each epoch
};

/// Corrects the cost model by each plan's first epochs, and tells whether another team of ranks would then win. A run
/// tries one other team at most, and goes back if that was slower.
class TeamReview {
 public:
  /// For each plan, which must live until the next call.
  void begin(const PlanSummary& plan);
  /// Has an answer once for each plan, at most.
  std::optional<Correction> observe(const EpochTimes& times);

 private:
  std::optional<Correction> review(const EpochTimes& measured);

  const PlanSummary* plan_ = nullptr;
  int plans_ = 0;
  int epochs_ = 0;  // of this plan
  std::vector<EpochTimes> warm_epochs_;
  RivalSummary first_team_;  // with its measured time
  double work_factor_ = 1;
};

}  // namespace graft
