#include "runtime/src/train/replanning/drift.hpp"

#include <algorithm>
#include <cmath>

namespace graft {
namespace {

constexpr std::size_t kLeastStreak = 3;
/// An epoch is off by this ratio; by the second if the cluster came from a file.
constexpr double kOffRatio = 1.25;
constexpr double kOffRatioUnmeasured = 1.5;
/// First epochs this far above the prediction are off too.
constexpr double kWorstPrediction = 2;
/// A change in speed that all ranks share, up to this ratio, is taken for noise: it would give the same plan.
constexpr double kCommonRatio = 1.6;
/// A measured rate has moved by these ratios.
constexpr double kRankMovedRatio = 1.5;
constexpr double kLinkMovedRatio = 2;

/// Whether `ratio` is at least `least` away from 1, on the side of `direction`.
bool is_beyond(double ratio, double least, double direction) {
  return direction > 0 ? ratio >= least : ratio * least <= 1;
}

/// The part of a slow-down that all ranks have.
double common_ratio(const std::vector<int>& ranks, const auto& ratio_of) {
  const int steadiest = std::ranges::min(ranks, {}, [&](int rank) { return std::abs(std::log(ratio_of(rank))); });
  return std::clamp(ratio_of(steadiest), 1 / kCommonRatio, kCommonRatio);
}

}  // namespace

EpochTimes median_of(const std::vector<EpochTimes>& epochs) {
  const auto median = [&](const auto& value_of) {
    std::vector<double> values(epochs.size());
    std::ranges::transform(epochs, values.begin(), value_of);
    const auto middle = values.begin() + (std::ssize(values) / 2);
    std::ranges::nth_element(values, middle);
    return *middle;
  };
  EpochTimes result{median(&EpochTimes::seconds), epochs.front().computing};
  for (std::size_t rank = 0; rank < result.computing.size(); ++rank)
    result.computing[rank] = median([&](const EpochTimes& times) { return times.computing[rank]; });
  return result;
}

Drift::Drift(const PlanSummary& plan, bool measured)
    : plan_(&plan), measured_(measured), workers_(plan.collectives.ranks()), expected_{plan.predicted_epoch_seconds} {
  for (const RankSummary& rank : plan.ranks) expected_.computing.push_back(rank.predicted_compute_seconds);
}

/// 1 for too slow, -1 for too quick, and else 0.
double Drift::deviation(const EpochTimes& times) const {
  const double plain = times.seconds / expected_.seconds;
  const double uncommon =
      plain / common_ratio(workers_, [&](int rank) { return times.computing[rank] / expected_.computing[rank]; });
  const double direction = plain > 1 ? 1 : -1;
  const double least = measured_ ? kOffRatio : kOffRatioUnmeasured;
  return is_beyond(plain, least, direction) && is_beyond(uncommon, least, direction) ? direction : 0;
}

double Drift::observe(const EpochTimes& times) {
  if (!std::exchange(warm_, true)) return 0;
  if (calibrated_ && (streak_.empty() || deviation(times) * deviation(streak_.back()) <= 0)) {
    streak_.clear();
    streak_seconds_ = 0;
    if (deviation(times) == 0) return 0;
  }
  constexpr std::size_t kLongestStreak = 15;
  if (streak_.size() == kLongestStreak) streak_.erase(streak_.begin());
  streak_.push_back(times);
  streak_seconds_ += times.seconds;
  if (streak_.size() < kLeastStreak) return 0;

  const EpochTimes recent = median_of(streak_);
  if (!std::exchange(calibrated_, true) && (!measured_ || recent.seconds < kWorstPrediction * expected_.seconds)) {
    expected_ = recent;
    streak_.clear();
    return 0;
  }
  return streak_seconds_ < least_seconds_ ? 0 : std::abs(recent.seconds - expected_.seconds);
}

bool Drift::has_rank_moved(const Cluster& then, const Cluster& now, const EpochTimes& recent) const {
  const auto slowed = [&](int rank) { return then.ranks[rank].dense_flops / now.ranks[rank].dense_flops; };
  const double common = common_ratio(other_ranks({}, now.size()), slowed);
  const double direction = recent.seconds - expected_.seconds;
  return std::ranges::any_of(workers_, [&](int rank) {
    // A GPU's kernels are still running while its rank waits, so its computing time says little.
    return is_beyond(slowed(rank) / common, kRankMovedRatio, direction) &&
           (now.ranks[rank].device != DeviceKind::cpu ||
            is_beyond(recent.computing[rank] / expected_.computing[rank], kRankMovedRatio, direction));
  });
}

bool Drift::has_link_moved(const Cluster& then, const Cluster& now, double gradient_bytes,
                           double change_seconds) const {
  // Several pairs share a link, so one need explain only a part of the change.
  constexpr double kLeastPart = 0.1;
  const Network before(then);
  const Network after(now);
  for (const int from : workers_) {
    const std::map<int, std::int64_t>& rows_to = plan_->ranks[from].row_bytes_to;
    for (const int to : workers_) {
      if (from == to ||
          !is_beyond(before.bandwidth(from, to) / after.bandwidth(from, to), kLinkMovedRatio, change_seconds))
        continue;
      const double bytes = gradient_bytes + (rows_to.contains(to) ? static_cast<double>(rows_to.at(to)) : 0);
      if (((bytes / after.bandwidth(from, to)) - (bytes / before.bandwidth(from, to))) / change_seconds >= kLeastPart)
        return true;
    }
  }
  return false;
}

bool Drift::is_explained_by(const Cluster& then, const Cluster& now, double gradient_bytes) {
  const EpochTimes recent = median_of(streak_);
  if (has_rank_moved(then, now, recent) ||
      has_link_moved(then, now, gradient_bytes, recent.seconds - expected_.seconds))
    return true;
  expected_ = recent;
  streak_.clear();
  least_seconds_ *= 2;
  return false;
}

}  // namespace graft
