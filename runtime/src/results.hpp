#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <vector>

#include <graft/core/config.hpp>

#include <graft/partition/planner.hpp>

#include "metrics.hpp"
#include "timeline.hpp"

/// The files that a run writes. docs/files.md describes them.
namespace graft {

struct EpochRecord {
  std::int64_t epoch = 0;
  double loss = 0;
  double lr = 0;
  double train_seconds = 0;
  bool evaluated = false;
  double eval_seconds = 0;
  std::vector<Figure> figures;

  std::optional<double> figure(Split split, const std::string& metric) const;
};

void fields(auto& archive, MaybeConst<EpochRecord> auto& self) {
  archive(self.epoch, self.loss, self.lr, self.train_seconds, self.evaluated, self.eval_seconds, self.figures);
}

struct RankReport {
  TimeSpent time;  // the mean over the epochs that `epoch_seconds` is taken from
  double peak_bytes = 0;
  int threads = 0;
  std::string device;
  double device_bytes = 0;
};

void fields(auto& archive, MaybeConst<RankReport> auto& self) {
  archive(self.time.total, self.time.aggregating, self.time.waiting_for_rows, self.time.waiting_for_gradients,
          self.peak_bytes, self.threads, self.device, self.device_bytes);
}

struct RunSummary {
  double setup_seconds = 0;
  std::vector<std::string> metrics;  // the first decides which epoch is best
  std::vector<EpochRecord> epochs;
  EpochRecord best;  // by validation; the last evaluated if there is no validation split
  bool stopped_early = false;
  std::vector<RankReport> ranks;

  /// The median, with the first epoch left out.
  double epoch_seconds() const;
};

/// Makes sure that `folder` takes files and holds none of `names`, or that the user has asked to overwrite them.
void claim_output(const std::filesystem::path& folder, const std::vector<std::string>& names, bool overwrite);

/// The same for a training run. A config.yaml that no run wrote is never replaced.
void claim_run_folder(const Config& config);

/// Writes a training run's files as it goes.
class RunLog {
 public:
  /// Removes what an earlier run left, so that the folder never mixes two runs.
  explicit RunLog(const Config& config);

  void add(const EpochRecord& record);
  void finish(const RunSummary& summary, const PlanSummary& plan) const;

 private:
  std::filesystem::path folder_;
  std::ofstream metrics_;
};

}  // namespace graft
