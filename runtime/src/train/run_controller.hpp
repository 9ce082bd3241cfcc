#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/src/cluster/host.hpp"
#include "core/src/io/files.hpp"
#include "runtime/src/output/checkpoint.hpp"
#include "runtime/src/output/console.hpp"
#include "runtime/src/output/run_folder.hpp"
#include "runtime/src/task/task.hpp"
#include "runtime/src/task/vertex_rows.hpp"
#include "runtime/src/train/epoch_result.hpp"
#include "runtime/src/train/replanning/team_review.hpp"
#include "runtime/src/train/set_up.hpp"

namespace graft {

/// What all ranks do after an epoch.
struct EpochDecision {
  enum Next : std::uint8_t { kGoOn, kMeasure, kChangeTeam, kPause, kFinish, kGiveUp };

  Next next = kGoOn;
  bool is_best = false;
  bool saves = false;
  StopRequest stop;    // that it pauses for, if any
  std::string reason;  // for giving up
};

void fields(auto& archive, MaybeConst<EpochDecision> auto& self) {
  archive(self.next, self.is_best, self.saves, self.stop, self.reason);
}

/// Directs a training run, on rank 0: it keeps the run's folder, and decides what follows each epoch.
class RunController {
 public:
  /// Claims the folder, and with train.resume reads its checkpoint. Throws InputError, and changes no result.
  explicit RunController(const Config& config);
  /// What the job takes from the checkpoint that it goes on from.
  const std::vector<Choice>& resumed_settings() const { return resumed_settings_; }

  /// Throws InputError unless the epochs so far were on this dataset.
  void inspect(const Dataset& dataset);

  /// For each plan, when the ranks are ready. `ready` must live until the next call.
  EpochDecision begin(const SetUp& ready, bool has_own_loss);
  /// The latest that was saved or read; none for a run that has neither.
  std::optional<TrainingState> state() const;
  const Checkpoints& checkpoints() const { return checkpoints_; }

  EpochDecision after(const EpochResult& result, std::span<const Host> hosts);
  /// In place of that decision, where the program wants no more epochs.
  EpochDecision end_early(EpochDecision decision);
  /// Whether to plan again, after EpochDecision::kMeasure. If so, `now` gets the limits on memory that the plan had.
  bool replans_for(Cluster& now, double gradient_bytes);
  /// After EpochDecision::kChangeTeam: sets the options for the next plan, and returns its cluster.
  Cluster change_team(PlanOptions& options);
  void write_checkpoint(TrainingState state);
  /// Whether the state of a job that is about to be killed is to be saved. A checkpoint with learned rows is two files,
  /// which cannot both be replaced at once.
  bool needs_rescue(const TrainingState& state, bool has_learned_rows) const {
    return state.updates > checkpoint_.state.updates &&
           (!has_learned_rows || std::ranges::count(checkpoints_.epochs(), state.epoch) == 0);
  }

  std::filesystem::path reserve(const std::string& name) const { return log_->reserve(name); }

  /// Writes those of the best epoch, if there is one, or of the last. It comes before the next two.
  void write_weights_of(bool best, std::vector<NamedTensor> weights, const Thresholds& of_best = {}) const;
  void pause() const;
  void finish(std::vector<RankReport> ranks, std::span<const Host> hosts, Assessment assessment);

 private:
  /// Of the latest checkpoint.
  std::string position_text() const;
  bool has_converged() const;
  bool saves_before(EpochDecision::Next next) const;
  void watch_loss(const EpochRecord& record);
  bool is_out_of_time() const;

  Config config_;
  std::vector<Choice> resumed_settings_;
  WeightNotes notes_;
  Stopwatch since_start_;
  Stopwatch since_decision_;  // the epoch, or the set-up
  OutputFolder folder_;
  Checkpoints checkpoints_;
  Checkpoint checkpoint_;
  RunSummary summary_;
  std::optional<double> loss_of_guessing_;
  bool has_warned_of_loss_ = false;
  bool was_ended_ = false;

  const PlanSummary* plan_ = nullptr;
  DatasetInfo info_;
  std::int64_t updates_in_epoch_ = 1;
  double replanning_seconds_ = 0;
  double evaluating_seconds_ = 0;  // as measured last, or else as estimated
  bool makes_weights_ = true;      // unless it goes on from the checkpoint of its end
  std::unique_ptr<RunLog> log_;
  std::unique_ptr<Progress> progress_;
  std::unique_ptr<Drift> drift_;
  TeamReview review_;
  bool reviews_team_ = false;
  std::optional<Correction> correction_;
  bool has_measured_again_ = false;
};

}  // namespace graft
