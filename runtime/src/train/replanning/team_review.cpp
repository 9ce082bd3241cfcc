#include "runtime/src/train/replanning/team_review.hpp"

namespace graft {

void TeamReview::begin(const PlanSummary& plan) {
  plan_ = &plan;
  ++plans_;
  epochs_ = 0;
  warm_epochs_.clear();
}

std::optional<Correction> TeamReview::observe(const EpochTimes& times) {
  constexpr int kReviewedEpochs = 3;
  ++epochs_;
  if (epochs_ == 1 || epochs_ > 1 + kReviewedEpochs || plans_ > 2) return {};
  warm_epochs_.push_back(times);
  return epochs_ <= kReviewedEpochs ? std::nullopt : review(median_of(warm_epochs_));
}

std::optional<Correction> TeamReview::review(const EpochTimes& measured) {
  constexpr double kLeastGain = 1.05;
  RivalSummary best = first_team_;
  if (plans_ == 1) {
    first_team_ = {plan_->collectives.ranks(), measured.seconds};
    double computed = 0;
    double predicted = 0;
    for (const int rank : first_team_.ranks) {
      computed += measured.computing[rank];
      predicted += plan_->ranks[rank].predicted_compute_seconds;
    }
    work_factor_ = computed / predicted;
    best = first_team_;
    for (const RivalSummary& rival : plan_->rivals) {
      const double seconds = rival.predicted_epoch_seconds + ((work_factor_ - 1) * rival.predicted_compute_seconds);
      if (seconds < best.predicted_epoch_seconds) best = {rival.ranks, seconds};
    }
  }
  if (best.ranks.empty() || best.ranks == plan_->collectives.ranks() ||
      measured.seconds < kLeastGain * best.predicted_epoch_seconds)
    return {};
  return Correction{best.ranks, work_factor_, measured.seconds - best.predicted_epoch_seconds};
}

}  // namespace graft
