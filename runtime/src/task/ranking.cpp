#include "runtime/src/task/ranking.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace graft {

Ranking::Ranking(const MetricCounts& counts, std::size_t column) {
  std::vector<std::pair<float, bool>> ranked;
  Retrieval retrieved;
  for (std::size_t at = column, width = columns(counts); at < counts.scores.size(); at += width) {
    if (std::isnan(counts.scores[at])) return;
    if (std::isnan(counts.truths[at])) continue;
    ranked.emplace_back(counts.scores[at], counts.truths[at] != 0);
    retrieved.actual += counts.truths[at];
  }
  std::ranges::sort(ranked, std::greater());
  // A score near 0 is a difference of larger numbers, and has their rounding.
  double typical = 0;
  for (const auto& [score, is_positive] : ranked)
    typical += std::isfinite(score) ? std::abs(score) / static_cast<double>(ranked.size()) : 0;

  for (const auto& [score, is_positive] : ranked) {
    ++retrieved.predicted;
    retrieved.hits += is_positive ? 1 : 0;
    const bool is_tied =
        !cuts_.empty() &&
        (cuts_.back().highest == score ||
         cuts_.back().highest - score <
             kTieTolerance * std::max<double>(typical, std::min(std::abs(score), std::abs(cuts_.back().highest))));
    if (!is_tied) cuts_.push_back({score});
    cuts_.back().score = score;
    cuts_.back().retrieved = retrieved;
  }
}

std::size_t Ranking::columns(const MetricCounts& counts) {
  return counts.rows == 0 ? 0 : counts.scores.size() / static_cast<std::size_t>(counts.rows);
}

Retrieval Ranking::at(double threshold) const {
  const auto below = std::ranges::find_if(cuts_, [&](const Cut& cut) { return cut.score < threshold; });
  return below == cuts_.begin() ? Retrieval{.actual = all().actual} : std::prev(below)->retrieved;
}

std::optional<double> Ranking::roc_auc() const {
  const double pairs = all().hits * (all().predicted - all().hits);
  if (pairs == 0) return {};
  double wins = 0;
  for (Retrieval before; const Cut& cut : cuts_) {
    const Retrieval& now = cut.retrieved;
    const double negatives = (now.predicted - now.hits) - (before.predicted - before.hits);
    wins += negatives * (before.hits + now.hits) / 2;
    before = now;
  }
  return wins / pairs;
}

std::optional<double> Ranking::average_precision() const {
  if (all().hits == 0) return {};
  double sum = 0;
  for (double before = 0; const Cut& cut : cuts_)
    sum += (cut.retrieved.hits - std::exchange(before, cut.retrieved.hits)) * cut.retrieved.precision();
  return sum / all().hits;
}

std::vector<std::pair<double, double>> Ranking::precision_by_recall() const {
  constexpr std::size_t kMostPoints = 400;
  std::vector<std::pair<double, double>> points;
  for (const Cut& cut : cuts_) {
    const double recall = cut.retrieved.recall();
    if (points.empty() || &cut == &cuts_.back() || recall >= points.back().first + (1.0 / kMostPoints))
      points.emplace_back(recall, cut.retrieved.precision());
  }
  return points;
}

std::optional<double> Ranking::best_threshold() const {
  if (all().hits == 0 || all().hits == all().predicted) return {};
  const auto best = std::ranges::max_element(cuts_, {}, [](const Cut& cut) { return cut.retrieved.f1(); });
  const double next = best + 1 == cuts_.end() ? best->score - 1.0 : (best + 1)->highest;
  const double threshold = (best->score + next) / 2;
  return std::isfinite(threshold) ? std::optional(threshold) : std::nullopt;
}

}  // namespace graft
