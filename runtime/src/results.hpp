#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <vector>

#include <graft/core/config.hpp>
#include <graft/core/kernels/matrix.hpp>
#include <graft/partition/planner.hpp>

#include "transfer.hpp"

/// The files that a run writes. docs/files.md describes them.
namespace graft {

struct EpochRecord {
  std::int64_t epoch = 0;
  double loss = 0;
  double train_seconds = 0;
  double train_accuracy = 0;
  std::optional<double> eval_seconds;
  std::optional<double> val_accuracy;
  std::optional<double> test_accuracy;
};

struct RankReport {
  TimeSpent time;  // the mean over the epochs that `epoch_seconds` is taken from
  double peak_bytes = 0;
  int threads = 0;
};

void fields(auto& archive, MaybeConst<RankReport> auto& self) {
  archive(self.time.total, self.time.aggregating, self.time.waiting_for_rows, self.time.waiting_for_gradients,
          self.peak_bytes, self.threads);
}

struct RunSummary {
  double setup_seconds = 0;
  double epoch_seconds = 0;
  EpochRecord last;
  EpochRecord best;  // by validation accuracy; the last evaluated if there is no validation split
  std::vector<RankReport> ranks;
};

/// Makes sure that `folder` takes files and holds none of `names`, or that the user has asked to overwrite them.
void claim_output(const std::filesystem::path& folder, std::span<const char* const> names, bool overwrite);

/// The same for a training run. A config.yaml that no run wrote is never replaced.
void claim_run_folder(const Config& config);

inline constexpr std::array kPredictionFiles{"logits.npy", "predictions.csv"};

/// Writes a training run's files as it goes.
class RunLog {
 public:
  /// Removes what an earlier run left, so that the folder never mixes two runs.
  explicit RunLog(const Config& config);

  void add(const EpochRecord& record);
  RunSummary finish(double setup_seconds, std::vector<RankReport> ranks, const PlanSummary& plan) const;

 private:
  std::filesystem::path folder_;
  std::ofstream metrics_;
  std::vector<double> train_seconds_;
  EpochRecord last_;
  EpochRecord best_;
};

/// `logits` has a row for each vertex, in the dataset's order.
void write_predictions(const std::filesystem::path& folder, ConstMatrix logits);

}  // namespace graft
