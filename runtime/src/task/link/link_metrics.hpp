#pragma once

#include "runtime/src/task/assessment.hpp"
#include "runtime/src/task/link/link_supervision.hpp"
#include "runtime/src/task/ranking.hpp"

namespace graft {

/// The scores that are tied with one.
struct TieRange {
  explicit TieRange(float score)
      : low(score - (kTieTolerance * std::abs(score))), high(score + (kTieTolerance * std::abs(score))) {}

  float low;
  float high;
};

/// Where a positive stands among the pairs that it is ranked against.
struct Placing {
  float score = 0;
  double above = 0;
  double tied = 0;
};

/// The metrics of predicted links. docs/links.md defines them.
class LinkMetrics {
 public:
  /// Throws InputError for a metric that does not suit links.
  LinkMetrics(const std::vector<Metric>& names, const DatasetInfo& info);

  const std::vector<Metric>& names() const { return names_; }
  /// Whether any needs `add_placings`.
  bool ranks_candidates() const;

  /// From the scores of some of a split's positives, and of the negatives that are scored with them.
  MetricCounts count_pairs(Split split, std::span<const float> positives, std::span<const float> negatives) const;
  /// Adds to the counts by Split. Each of the `held_out` has its placing among the candidates that its source has no
  /// edge to.
  void add_placings(std::span<const HeldOutPair> held_out, std::span<const Placing> placings,
                    std::vector<MetricCounts>& counts) const;

  void report(MetricCounts counts, Split split, std::vector<Figure>& figures) const;
  Assessment assess(std::span<const MetricCounts> by_split) const;
  /// If a pair's score is its target's number of training edges.
  std::vector<Figure> of_popularity(const Dataset& dataset) const;

 private:
  void add_term(std::size_t metric, double value, MetricCounts& counts) const;
  /// To mrr and hits@K. Among given negatives, a hit is strictly above the K-th, as in OGB.
  void add_rank(const Placing& placing, Split split, MetricCounts& counts) const;
  /// To recall@K and ndcg@K: one source's positives, each placed among all that is not trained on.
  void add_list(std::span<const Placing> placings, MetricCounts& counts) const;

  std::vector<Metric> names_;
  const DatasetInfo* info_;
};

}  // namespace graft
