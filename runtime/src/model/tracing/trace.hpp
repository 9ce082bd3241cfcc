#pragma once

#include <map>
#include <string>
#include <vector>

#include "datasets/src/data/dataset.hpp"
#include "partition/src/plan/workload.hpp"
#include "runtime/src/exchange/feature_store.hpp"

namespace graft {

class Model;

/// What a model does in a pass, as found by running it on a few rows.
struct Trace {
  std::vector<Workload> workloads;              // by Purpose
  std::vector<std::vector<std::string>> calls;  // by Purpose, as a CallLog has them
  FeatureNeeds needs;
  std::map<std::string, std::int64_t> embeddings;  // their widths, by name
  bool uses_edge_weights = false;
  bool uses_degrees = false;
  std::array<bool, 3> hides_edges{};               // by Purpose
  std::optional<std::int64_t> decoder_parameters;  // none if a link's score is a dot product
  /// By parameter: a step before which no pass reads it, and at which a Block's product does; 0 for all others.
  std::vector<int> first_steps;
  /// By parameter: whether a Block's functions alone read it.
  std::vector<bool> is_only_in_blocks;
  std::vector<std::set<int>> edge_feature_steps;  // by Purpose: those that read the edges' features

  bool uses_relations() const {
    return std::ranges::any_of(
        workloads, [](const Workload& one) { return std::ranges::any_of(one.steps, &StepWork::by_relation); });
  }
  bool uses_edge_features() const {
    return !edge_feature_steps[kTraining].empty() || !edge_feature_steps[kEvaluation].empty();
  }
};

/// Traces a training pass and an evaluation pass. They may change the model's buffers. Where passes leave out edges, as
/// training does with `hides_edges`, the first hop is not precomputed, since that sees them all.
Trace trace_model(Model& model, const DatasetInfo& info, bool hides_edges);

}  // namespace graft
