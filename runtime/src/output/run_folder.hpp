#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <span>

#include "core/src/config/config.hpp"
#include "core/src/io/output_folder.hpp"
#include "runtime/src/output/event_file.hpp"
#include "runtime/src/output/results.hpp"

/// Which files a run's folder holds. An earlier run's stay until this one's weights are whole: its results in their
/// place, and the files that this run needs for itself under another name.
namespace graft {

inline constexpr const char* kTrainCommand = "train";
inline constexpr const char* kPredictCommand = "predict";
inline constexpr const char* kEvaluateCommand = "evaluate";

/// Where `graft evaluate` writes within a run's folder, which has a summary.json of its own.
inline constexpr const char* kEvaluationFolder = "evaluation";

/// Keeps the files that the job reads from being removed.
void keep_inputs(const Config& config, OutputFolder& folder);
/// Removes the files that have waited for their successors.
void remove_earlier_files(OutputFolder& folder);

/// The epochs before `last` that metrics.jsonl has, with a warning if those are not all.
std::vector<EpochRecord> read_epochs_before(const std::filesystem::path& folder, std::int64_t last);

/// Makes sure that a training run replaces no file of the user's, and none of an earlier run unless it `may_replace`.
void claim_run_folder(OutputFolder& folder, bool has_checkpoint, bool may_replace);

/// Writes a training run's files as it goes.
class RunLog {
 public:
  /// Starts with the `earlier` epochs of this run. The folder must outlive it.
  RunLog(OutputFolder& folder, const Config& config, std::span<const EpochRecord> earlier);
  RunLog(const RunLog&) = delete;
  RunLog& operator=(const RunLog&) = delete;
  /// A run that ends with neither weights nor a checkpoint gives the folder back to the finished one before it.
  ~RunLog();

  /// Where to write one of the run's files.
  std::filesystem::path reserve(const std::string& name) const { return folder_->reserve(kTrainCommand, name); }
  /// The cluster file that the run has measured after `epoch`.
  void save_cluster(const std::string& yaml, std::int64_t epoch) const;
  void add(const EpochRecord& record);
  /// Makes the epochs so far survive a loss of power, as the checkpoint that counts on them will.
  void commit_to_disk() const;

  /// Once new weights are written: the predictions and the evaluation of the earlier ones would pass for theirs.
  void remove_predictions() const;
  /// For a run that stops before its end: the results of an earlier end would pass for its own.
  void set_results_aside() const;
  void finish(const RunSummary& summary, const PlanSummary& plan) const;

 private:
  OutputFolder* folder_;
  std::ofstream metrics_;
  std::optional<EventFile> events_;
};

}  // namespace graft
