#pragma once

#include <string>

#include "core/src/config/model_options.hpp"
#include "datasets/src/data/dataset.hpp"
#include "runtime/src/output/results.hpp"

/// Sentences that the console and the report share.
namespace graft {

inline constexpr int kMostRanksShown = 32;

std::string prediction_text(const PlanSummary& plan);
/// Empty unless comm.compress=int8 would gain much.
std::string compression_advice(const PlanSummary& plan);
std::string batch_advice(const PlanSummary& plan);
/// What the plan does to fit in memory, and what that costs; empty if nothing.
std::string memory_savings_text(const PlanSummary& plan);
std::string dataset_text(const DatasetInfo& info);
std::string model_text(const ModelOptions& model);
std::string figure_text(Metric metric, double value);
std::string result_text(const RunSummary& run);
/// Lines with the figures that the model's own are to be read beside, and with the threshold between two classes.
std::string assessment_text(const Assessment& assessment);

/// From the measured times of `run`, or from the predicted ones if that is null.
std::string bottleneck_text(const PlanSummary& plan, const RunSummary* run);

}  // namespace graft
