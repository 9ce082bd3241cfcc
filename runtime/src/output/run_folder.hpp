#pragma once

#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <vector>

#include "core/src/config/config.hpp"
#include "runtime/src/output/event_file.hpp"

/// Which files a run's folder holds, so that it never mixes two runs, and no file of the user's is replaced.
namespace graft {

inline constexpr std::string_view kEmbeddingsPrefix = "embeddings-";
/// Where `graft evaluate` writes within a run's folder, which has a summary.json of its own.
inline constexpr const char* kEvaluationFolder = "evaluation";

/// The names that a prediction writes, with the embeddings that `folder` has now.
std::vector<std::string> prediction_files(const std::filesystem::path& folder, const Config& config);

/// The epochs before `last` that metrics.jsonl has, with a warning if those are not all.
std::vector<EpochRecord> read_epochs_before(const std::filesystem::path& folder, std::int64_t last);

/// Makes sure that `folder` takes files and holds none of `names`, or that the user has asked to overwrite them.
void claim_output(const std::filesystem::path& folder, const std::vector<std::string>& names, bool overwrite);

/// The same for a training run, unless it `goes_on` with the earlier one. A config.yaml that no run wrote is never
/// replaced.
void claim_run_folder(const Config& config, bool goes_on);

/// Writes a training run's files as it goes.
class RunLog {
 public:
  /// Removes what an earlier run left, and starts with the `earlier` epochs. A run that `has_ended` makes no new
  /// weights.
  RunLog(const Config& config, std::span<const EpochRecord> earlier, bool has_ended);

  /// The cluster file that the run has measured after `epoch`.
  void save_cluster(const std::string& yaml, std::int64_t epoch) const;
  void add(const EpochRecord& record);
  /// Makes the epochs so far survive a loss of power, as the checkpoint that counts on them will.
  void commit_to_disk() const;
  void finish(const RunSummary& summary, const PlanSummary& plan) const;

 private:
  std::filesystem::path folder_;
  std::ofstream metrics_;
  std::optional<EventFile> events_;
};

}  // namespace graft
