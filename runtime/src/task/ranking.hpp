#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "runtime/src/task/metric_counts.hpp"

namespace graft {

/// How many of the vertices that are taken for a class have it, of how many that do.
struct Retrieval {
  double hits = 0;
  double predicted = 0;
  double actual = 0;

  double precision() const { return hits == 0 ? 0 : hits / predicted; }
  double recall() const { return hits == 0 ? 0 : hits / actual; }
  double f1() const { return hits == 0 ? 0 : 2 * hits / (predicted + actual); }
};

/// Scores that differ by less than this share of their size are tied, since rounding differs between kernels and plans.
inline constexpr float kTieTolerance = 2e-6F;

/// The vertices of a split in the order of one class's scores, as scikit-learn's curves have them.
class Ranking {
 public:
  /// What is retrieved at this score and above. It stands for all scores that are tied with it, up to the highest.
  struct Cut {
    float highest = 0;
    float score = 0;
    Retrieval retrieved;
  };

  Ranking(const MetricCounts& counts, std::size_t column);

  /// The columns of scores that the counts have.
  static std::size_t columns(const MetricCounts& counts);

  Retrieval at(double threshold) const;

  /// The chance that a random positive scores above a random negative; ties count half.
  std::optional<double> roc_auc() const;
  std::optional<double> average_precision() const;
  /// A few hundred points of that curve.
  std::vector<std::pair<double, double>> precision_by_recall() const;
  /// The highest with the best F1. It lies halfway between two scores, so that rounding decides no vertex.
  std::optional<double> best_threshold() const;

 private:
  Retrieval all() const { return cuts_.empty() ? Retrieval() : cuts_.back().retrieved; }

  std::vector<Cut> cuts_;  // one for each distinct score, from the highest; none if a score is NaN
};

}  // namespace graft
