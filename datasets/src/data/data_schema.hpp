#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <graft/core/error.hpp>

#include "core/src/config/dataset_options.hpp"
#include "core/src/config/recorded_keys.hpp"
#include "core/src/graph/ids.hpp"
#include "core/src/util/archive.hpp"
#include "datasets/src/data/graph_types.hpp"
#include "datasets/src/data/seen_in_training.hpp"
#include "datasets/src/data/times.hpp"

namespace graft {

inline constexpr auto kLabelKindNames = names_of(LabelKind());
inline constexpr Index kMaxClasses = 1 << 16;

/// What was fitted to the data that weights were trained on, and what its edges were like.
struct TrainingData {
  bool is_known = false;  // not for weights of another program, or of the first version
  float shift = NAN;      // of dataset.normalize_features, if that was on
  bool weighted = false;
  bool one_way = false;
  std::uint64_t split_hash = 0;  // of which vertex was in which split; 0 if that is not known

  std::optional<float> feature_shift() const { return std::isnan(shift) ? std::nullopt : std::optional(shift); }
};

void fields(auto& archive, MaybeConst<TrainingData> auto& self) {
  archive(self.is_known, self.shift, self.weighted, self.one_way, self.split_hash);
}

/// Where a classifier's score turns from no to yes, as chosen on the validation split.
struct Thresholds {
  std::int64_t positive_class = 1;  // of two
  std::vector<double> log_odds;     // for that class, or for each label; empty if none were chosen
};

void fields(auto& archive, MaybeConst<Thresholds> auto& self) { archive(self.positive_class, self.log_odds); }

/// A regression's outputs are its targets, less their means and divided by their deviations.
struct TargetScale {
  std::vector<double> means;  // by target; empty if the outputs are the targets themselves
  std::vector<double> deviations;

  bool empty() const { return means.empty(); }
  /// Turns rows of targets into the outputs that stand for them.
  void apply(std::span<float> targets) const;
};

void fields(auto& archive, MaybeConst<TargetScale> auto& self) { archive(self.means, self.deviations); }

/// What a model's inputs and outputs mean. Weights carry it, so that they mean the same on another graph.
struct DataSchema {
  LabelKind task = LabelKind::multiclass;
  std::int64_t features = 0;
  std::int64_t outputs = 0;                // classes, labels or regression targets
  std::vector<std::string> feature_names;  // empty if they have none
  std::vector<std::string> output_names;
  TrainingData training;
  Encodings encodings;  // empty unless the features are encoded columns
  bool features_are_degrees = false;
  std::int64_t edge_features = 0;
  Encodings edge_encodings;
  Thresholds thresholds;
  std::int64_t learned_width = 0;  // of each vertex's learned row; the model's keys say so, and no file does
  GraphTypes types;
  TargetScale target_scale;
  TimeSchema times;
  bool labels_pairs = false;
  std::int64_t embedding_width = 0;  // of what those pairs are decoded from; the model says so, and no file does

  /// Whether a row of labels is of a Subject, and not simply of the vertex with its number.
  bool has_subjects() const { return !is_link() && (labels_pairs || times.is_dated); }
  /// Whether the model gives embeddings, which a decoder scores in pairs.
  bool decodes_pairs() const { return is_link() || labels_pairs; }
  /// The width of the model's result.
  std::int64_t model_outputs() const { return labels_pairs ? embedding_width : outputs; }
  bool is_link() const { return task == LabelKind::link; }
  bool has_two_classes() const { return task == LabelKind::multiclass && outputs == 2; }

  std::string output_name(std::int64_t output) const {
    return output_names.empty() ? std::to_string(output) : output_names[output];
  }
};

void fields(auto& archive, MaybeConst<DataSchema> auto& self) {
  archive(self.task, self.features, self.outputs, self.feature_names, self.output_names, self.training, self.encodings,
          self.features_are_degrees, self.edge_features, self.edge_encodings, self.thresholds, self.learned_width,
          self.types, self.target_scale, self.times, self.labels_pairs, self.embedding_width);
}

/// What Graft stores beside weights. docs/files.md has the format.
struct WeightNotes {
  DataSchema schema;  // without outputs if another program wrote the weights
  RecordedKeys keys;  // empty then, and in the first version
  std::vector<std::string>
      vertex_ids;              // of the learned rows, unless they count from 0; the second version left out long lists
  std::uint64_t ids_hash = 0;  // of those ids; 0 if they count from 0
  std::shared_ptr<const SeenInTraining> seen;  // null before the third version
};

/// Throws InputError if a name is not UTF-8.
std::string to_json(const WeightNotes& notes);
WeightNotes notes_from_json(const std::string& json, const Location& where);

/// The encodings and the types of a schema alone, as an imported dataset keeps them. Both throw InputError.
std::string encodings_to_json(const DataSchema& schema);
DataSchema encodings_from_json(const std::string& json, const Location& where);

}  // namespace graft
