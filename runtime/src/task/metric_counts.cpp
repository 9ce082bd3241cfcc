#include "runtime/src/task/metric_counts.hpp"

#include <algorithm>
#include <functional>

namespace graft {

MetricCounts& MetricCounts::operator+=(const MetricCounts& other) {
  for (const auto count : {&MetricCounts::rows, &MetricCounts::correct, &MetricCounts::loss})
    this->*count += other.*count;
  for (const auto by_class :
       {&MetricCounts::hits, &MetricCounts::predicted, &MetricCounts::actual, &MetricCounts::squared_errors,
        &MetricCounts::absolute_errors, &MetricCounts::confusion, &MetricCounts::sums, &MetricCounts::terms}) {
    (this->*by_class).resize(std::max((this->*by_class).size(), (other.*by_class).size()));
    std::ranges::transform(other.*by_class, this->*by_class, (this->*by_class).begin(), std::plus());
  }
  scores.insert(scores.end(), other.scores.begin(), other.scores.end());
  truths.insert(truths.end(), other.truths.begin(), other.truths.end());
  subsets.resize(std::max(subsets.size(), other.subsets.size()));
  for (std::size_t subset = 0; subset < other.subsets.size(); ++subset) subsets[subset] += other.subsets[subset];
  return *this;
}

std::string figure_name(Split split, Metric metric) { return kFigurePrefixes.at(split) + name_of(metric); }

bool lower_is_better(Metric metric) { return metric.is_error() || metric == Metric::loss; }

}  // namespace graft
