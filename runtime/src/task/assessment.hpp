#pragma once

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "datasets/src/data/data_schema.hpp"
#include "datasets/src/data/links.hpp"
#include "runtime/src/task/metric_counts.hpp"

/// All that is said of one set of weights, at the end of a run or by `graft evaluate`.
namespace graft {

struct ClassFigures {
  std::string name;
  double precision = 0;
  double recall = 0;
  double f1 = 0;
  std::int64_t support = 0;  // the vertices that have the class
};

struct SubsetFigures {
  PairSubset subset = PairSubset::unlinked_pairs;
  std::int64_t size = 0;
  std::vector<Figure> figures;
};

struct SplitAssessment {
  Split split = kTest;
  std::int64_t size = 0;  // in vertices, or a link task's positives
  std::vector<Figure> figures;
  std::vector<ClassFigures> classes;
  std::vector<std::vector<std::int64_t>> confusion;  // by true class and predicted class; empty if there are too many
  ClassFigures at_threshold;                         // of the positive class, or the means over the labels
  std::vector<std::pair<double, double>> precision_by_recall;  // of the positive class
  std::vector<SubsetFigures> subsets;
};

/// What a model has to beat: the metrics of a rule that passes no messages.
struct Baseline {
  enum Kind : std::uint8_t {
    kPopularity,    // a pair's score is its target's number of training edges
    kWithoutGraph,  // a linear model of a vertex's own features
  };

  Kind kind = kWithoutGraph;
  std::vector<Figure> figures;
};

struct Assessment {
  std::vector<SplitAssessment> splits;  // those that have vertices
  std::string positive_class;           // empty unless there are two classes
  Thresholds thresholds;
  Baseline baseline;
};

inline double probability_of(double log_odds) { return 1 / (1 + std::exp(-log_odds)); }

}  // namespace graft
