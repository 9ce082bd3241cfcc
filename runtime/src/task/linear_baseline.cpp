#include "runtime/src/task/linear_baseline.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/src/util/hash.hpp"
#include "datasets/src/encode/labels.hpp"

namespace graft {
namespace {

constexpr int kEpochs = 12;
constexpr std::int64_t kMostWeights = 1 << 21;

/// Some rows of each split, with their labels and features.
struct Sample {
  Supervision supervision;
  Csr features;
  std::array<std::vector<Index>, kSplits.size()> rows;  // by Split, in a shuffled order
};

bool has_own_features(const Dataset& dataset) { return dataset.features && !dataset.info.schema.features_are_degrees; }

std::int64_t most_rows_in_split(const Dataset& dataset) {
  constexpr double kMostValues = 1e6;
  constexpr double kMostProducts = 1e7;
  const DatasetInfo& info = dataset.info;
  const double values =
      1 + (has_own_features(dataset) ? info.features.density * static_cast<double>(info.features.width) : 0);
  const double affordable = std::min(kMostValues, kMostProducts / static_cast<double>(info.schema.outputs)) / values;
  return static_cast<std::int64_t>(
      std::clamp(affordable, 500.0, info.schema.labels_pairs ? 200'000.0 : 10'000.0));  // biases need more
}

/// `vertices` are sorted.
Csr read_nonzeros(const Dataset& dataset, std::span<const GlobalId> vertices) {
  Csr rows;
  const auto add = [&](std::int64_t column, float value) {
    if (value == 0) return;
    rows.columns.push_back(static_cast<Index>(column));
    rows.weights.push_back(value);
  };
  if (!has_own_features(dataset)) {
    rows.offsets.resize(vertices.size() + 1);
  } else if (dataset.features->is_sparse()) {
    dataset.features->scan_nonzeros([&](std::int64_t first, const Csr& slice) {
      while (rows.rows() < std::ssize(vertices) && to_integer(vertices[rows.rows()]) < first + slice.rows()) {
        const std::int64_t row = to_integer(vertices[rows.rows()]) - first;
        for (std::int64_t at = slice.offsets[row]; at < slice.offsets[row + 1]; ++at)
          add(slice.columns[at], slice.weights[at]);
        rows.offsets.push_back(rows.entries());
      }
    });
  } else {
    read_features(*dataset.features, dataset.info.features, vertices, [&](Index /*first*/, ConstMatrix slice) {
      for (std::int64_t row = 0; row < slice.rows; ++row) {
        for (std::int64_t column = 0; column < slice.width; ++column) add(column, slice.row(row)[column]);
        rows.offsets.push_back(rows.entries());
      }
    });
  }
  return rows;
}

/// The columns of one end of a pair: its features, and one for each vertex, which is its bias.
std::int64_t width_of_end(const DatasetInfo& info) { return info.features.width + info.vertices; }

/// Those of some rows of labels.
Csr features_of(const Dataset& dataset, std::span<const Index> rows) {
  const DatasetInfo& info = dataset.info;
  std::vector<GlobalId> ends;
  for (const Index row : rows) {
    ends.push_back(GlobalId{info.schema.has_subjects() ? dataset.subjects.vertices[row] : row});
    if (info.schema.labels_pairs) ends.push_back(GlobalId{dataset.subjects.targets[row]});
  }
  std::vector<GlobalId> vertices = ends;
  std::ranges::sort(vertices);
  vertices.erase(std::ranges::unique(vertices).begin(), vertices.end());
  const Csr of_vertices = read_nonzeros(dataset, vertices);

  Csr features;
  for (std::size_t at = 0; at < ends.size(); ++at) {
    const bool is_target = info.schema.labels_pairs && at % 2 == 1;
    const auto add = [&](std::int64_t column, float value) {
      features.columns.push_back(static_cast<Index>(((is_target ? width_of_end(info) : 0) + column) % kMaxVertices));
      features.weights.push_back(value);
    };
    const auto own = std::ranges::lower_bound(vertices, ends[at]) - vertices.begin();
    for (std::int64_t entry = of_vertices.offsets[own]; entry < of_vertices.offsets[own + 1]; ++entry)
      add(of_vertices.columns[entry], of_vertices.weights[entry]);
    if (info.schema.labels_pairs) add(info.features.width + to_integer(ends[at]), 1);
    if (is_target || !info.schema.labels_pairs) features.end_row();
  }
  return features;
}

Sample draw_sample(const Dataset& dataset) {
  const std::int64_t most = most_rows_in_split(dataset);
  std::vector<Index> rows;
  std::array<std::vector<std::pair<std::uint64_t, Index>>, kSplits.size()> lots;
  for (Index row = 0; row < dataset.label_rows(); ++row) {
    for (const Split split : kSplits) {
      if ((dataset.splits[row] & bit_of(split)) == 0) continue;
      const std::uint64_t lot = mix(hash_of(dataset.name_of_label(row)), hash_of(std::string_view("baseline")));
      const double place = static_cast<double>(lot) / static_cast<double>(std::numeric_limits<std::uint64_t>::max());
      if (place * static_cast<double>(dataset.info.split_sizes[split]) > static_cast<double>(most)) continue;
      lots.at(split).emplace_back(lot, count_of(rows));
      rows.push_back(row);
      break;
    }
  }

  Sample sample{.features = features_of(dataset, rows)};
  for (const Index row : rows) sample.supervision.add(dataset.labels, dataset.splits, row);
  for (const Split split : kSplits) {
    std::ranges::sort(lots.at(split));
    for (const auto& [lot, row] : lots.at(split)) sample.rows.at(split).push_back(row);
  }
  return sample;
}

/// Folds the columns into `width`, and scales them so that each has the same size where it is not 0, and a training
/// row has the length 1 on average.
void normalize(Sample& sample, std::int64_t width) {
  Csr& features = sample.features;
  for (Index& column : features.columns) column = static_cast<Index>(column % width);
  std::vector<double> squares(width);
  std::vector<double> counts(width);
  for (const Index row : sample.rows[kTrain]) {
    for (std::int64_t at = features.offsets[row]; at < features.offsets[row + 1]; ++at) {
      squares[features.columns[at]] += std::pow(static_cast<double>(features.weights[at]), 2);
      ++counts[features.columns[at]];
    }
  }
  const double in_row = std::reduce(counts.begin(), counts.end()) / static_cast<double>(sample.rows[kTrain].size());
  for (std::size_t at = 0; const Index column : features.columns) {
    float& value = features.weights[at++];
    value = counts[column] == 0 ? 0 : static_cast<float>(value * std::sqrt(counts[column] / squares[column] / in_row));
  }
}

/// Logistic or linear regression by stochastic gradient descent. A regression's targets are fitted in standard units.
class LinearModel {
 public:
  LinearModel(const Sample& sample, const Dataset& dataset, std::int64_t width)
      : sample_(&sample),
        task_(dataset.info.schema.task),
        outputs_(dataset.info.schema.outputs),
        weights_((width + 1) * outputs_),
        units_(task_ == LabelKind::regression ? fit_target_scale(dataset)
                                              : TargetScale{std::vector(outputs_, 0.0), std::vector(outputs_, 1.0)}),
        errors_(outputs_) {}

  void train(float rate) {
    constexpr float kRateOfBias = 0.1F;
    const Csr& features = sample_->features;
    for (const Index row : sample_->rows[kTrain]) {
      find_errors(row);
      float length = 0;
      for (std::int64_t at = features.offsets[row]; at < features.offsets[row + 1]; ++at)
        length += features.weights[at] * features.weights[at];
      const float step = -rate / std::max(1.0F, length);  // so that an outlier does not throw it off
      for (std::int64_t at = features.offsets[row]; at < features.offsets[row + 1]; ++at)
        add_scaled(step * features.weights[at], errors_.data(), &weights_[features.columns[at] * outputs_]);
      add_scaled(kRateOfBias * step, errors_.data(), &weights_[weights_.size() - outputs_]);
    }
  }

  /// For classes, this is the Brier score.
  double squared_error(Split split) {
    double sum = 0;
    for (const Index row : sample_->rows.at(split)) {
      find_errors(row);
      sum += std::inner_product(errors_.begin(), errors_.end(), errors_.begin(), 0.0);
    }
    return sum;
  }

  /// Of all rows; a regression's are in the labels' units.
  std::vector<float> scores() const {
    std::vector<float> all(sample_->features.rows() * outputs_);
    for (Index row = 0; row < sample_->features.rows(); ++row) score(row, &all[row * outputs_]);
    for (std::int64_t at = 0; at < std::ssize(all); ++at)
      all[at] = static_cast<float>((all[at] * units_.deviations[at % outputs_]) + units_.means[at % outputs_]);
    return all;
  }

 private:
  const float* labels_of(Index row) const { return sample_->supervision.label_rows().row(row); }

  void add_scaled(float factor, const float* from, float* to) const {
    for (std::int64_t output = 0; output < outputs_; ++output) to[output] += factor * from[output];
  }

  void score(Index row, float* scores) const {
    const Csr& features = sample_->features;
    std::copy(weights_.end() - outputs_, weights_.end(), scores);
    for (std::int64_t at = features.offsets[row]; at < features.offsets[row + 1]; ++at)
      add_scaled(features.weights[at], &weights_[features.columns[at] * outputs_], scores);
  }

  /// The predictions less the labels, which is also the loss's gradient.
  void find_errors(Index row) {
    score(row, errors_.data());
    const float* const labels = labels_of(row);
    if (task_ == LabelKind::multiclass) {
      const float highest = std::ranges::max(errors_);
      float sum = 0;
      for (float& error : errors_) sum += error = std::exp(error - highest);
      for (float& error : errors_) error /= sum;
      errors_[static_cast<Index>(*labels)] -= 1;
      return;
    }
    for (std::int64_t output = 0; float& error : errors_) {
      const double label = (labels[output] - units_.means[output]) / units_.deviations[output];
      const double predicted = task_ == LabelKind::multilabel ? probability_of(error) : error;
      error = std::isnan(label) ? 0 : static_cast<float>(predicted - label);
      ++output;
    }
  }

  const Sample* sample_;
  LabelKind task_;
  std::int64_t outputs_;
  std::vector<float> weights_;  // by feature and output, and then the biases
  TargetScale units_;
  std::vector<float> errors_;
};

/// Those of the epoch that does best on the validation split.
std::vector<float> fit_and_score(const Sample& sample, const Dataset& dataset, std::int64_t width) {
  const float first_rate = dataset.info.schema.task == LabelKind::regression ? 0.25F : 1.0F;
  LinearModel model(sample, dataset, width);
  LinearModel best = model;
  double least_error = std::numeric_limits<double>::infinity();
  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    model.train(first_rate * std::pow(0.7F, static_cast<float>(epoch)));
    if (const double error = model.squared_error(kValidation); error <= least_error) {
      least_error = error;
      best = model;
    }
  }
  return best.scores();
}

}  // namespace

std::vector<Figure> linear_baseline(const Dataset& dataset, const Metrics& metrics) {
  const DatasetInfo& info = dataset.info;
  if (dataset.labels.empty() || info.split_sizes[kTrain] == 0 ||
      info.split_sizes[kValidation] + info.split_sizes[kTest] == 0)
    return {};
  Sample sample = draw_sample(dataset);
  const std::int64_t outputs = info.schema.outputs;
  const std::int64_t width = std::clamp<std::int64_t>(
      info.schema.labels_pairs ? 2 * width_of_end(info) : info.features.width, 1, kMostWeights / outputs);
  normalize(sample, width);
  std::vector<float> scores = fit_and_score(sample, dataset, width);
  info.schema.target_scale.apply(scores);
  info.schema.target_scale.apply(sample.supervision.labels);

  std::vector<Figure> figures;
  const ConstMatrix rows{scores.data(), sample.features.rows(), outputs};
  for (const Split split : {kValidation, kTest}) {
    metrics.report(metrics.observe(cpu_device(), rows, sample.supervision, split, Counting::for_metrics)(), split,
                   figures);
    std::erase_if(figures, [&](const Figure& figure) { return figure.name == figure_name(split, Metric::loss); });
  }
  return figures;
}

}  // namespace graft
