#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/src/job/prepared_rank.hpp"
#include "runtime/src/output/checkpoint.hpp"
#include "runtime/src/task/vertex_rows.hpp"
#include "runtime/src/train/updates/adam.hpp"

namespace graft {

/// One step of the optimizer. Both count from 1.
struct Update {
  std::int64_t number = 0;
  std::int64_t epoch = 0;
};

/// Tensors that are trained alike, with their optimizer and their values of the best epoch.
class ParameterSet {
 public:
  ParameterSet() = default;
  ParameterSet(const ParameterSet&) = delete;
  ParameterSet& operator=(const ParameterSet&) = delete;
  virtual ~ParameterSet() = default;

  // These are for the ranks that have work, which call them together.

  virtual std::vector<at::Tensor> tensors() const = 0;
  /// Appends norms whose own norm is that of all ranks' gradients.
  virtual void add_gradient_norms(std::vector<at::Tensor>& norms, TimeSpent& time) const = 0;
  /// Passes over the tensors that have no gradient.
  virtual void step(const Update& update) = 0;
  virtual void note_best() = 0;
  /// Does nothing before the first `note_best`.
  virtual void swap_with_best() = 0;

  // These are for all ranks.

  /// Tells of the part that this rank answers for.
  virtual bool is_finite() const = 0;
  /// Collective: appends the values to rank 0's `weights`.
  virtual void gather(bool best, std::vector<NamedTensor>& weights) const = 0;
  /// Collective: adds all that training needs to go on to rank 0's `state`, or to a file among its `checkpoints`.
  virtual void save(TrainingState& state, const Checkpoints* checkpoints) = 0;
  /// Collective. Every rank has the `state`, and rank 0 the checkpoints' `folder`.
  virtual void restore(const TrainingState& state, const std::filesystem::path& folder) = 0;
};

/// The model's parameters, which each rank that has work holds whole, and its buffers.
class ReplicatedParameters final : public ParameterSet {
 public:
  ReplicatedParameters(const PreparedRank& rank, std::unique_ptr<Optimizer> optimizer)
      : rank_(&rank), optimizer_(std::move(optimizer)) {}

  std::vector<at::Tensor> tensors() const override;
  void add_gradient_norms(std::vector<at::Tensor>& norms, TimeSpent& time) const override;
  void step(const Update& update) override;
  void note_best() override { best_ = weights(); }
  void swap_with_best() override;
  bool is_finite() const override;
  void gather(bool best, std::vector<NamedTensor>& weights) const override;
  void save(TrainingState& state, const Checkpoints* checkpoints) override;
  void restore(const TrainingState& state, const std::filesystem::path& folder) override;

  Optimizer& optimizer() const { return *optimizer_; }
  /// What `save` adds, as this rank has it.
  TrainingState snapshot() const;
  /// A forward pass changes the buffers before its update counts. From the one call to the other, the state has those
  /// of the first.
  void hold_buffers();
  void release_buffers() { held_buffers_.reset(); }

 private:
  std::vector<NamedTensor> weights() const;

  const PreparedRank* rank_;
  std::unique_ptr<Optimizer> optimizer_;
  std::vector<NamedTensor> best_;
  std::optional<std::vector<NamedTensor>> held_buffers_;
};

/// The learned rows, of which each rank holds those of its own vertices.
class OwnedParameters final : public ParameterSet {
 public:
  /// A checkpoint has so many rows for each vertex: the values, the best ones, and Adam's two moments.
  static constexpr int kSavedParts = 4;

  OwnedParameters(const PreparedRank& rank, const TrainOptions& options);

  std::vector<at::Tensor> tensors() const override { return {trained()}; }
  void add_gradient_norms(std::vector<at::Tensor>& norms, TimeSpent& time) const override;
  void step(const Update& update) override;
  void note_best() override;
  void swap_with_best() override;
  bool is_finite() const override;
  void gather(bool best, std::vector<NamedTensor>& weights) const override;
  void save(TrainingState& state, const Checkpoints* checkpoints) override;
  void restore(const TrainingState& state, const std::filesystem::path& folder) override;

  /// This rank's part of what `save` writes.
  OwnedRows snapshot();
  /// Writes the file of `save` from all ranks' snapshots, without their help, and appends the best rows to `best`.
  static void save_snapshots(std::span<const OwnedRows> parts, const DatasetInfo& info, const Checkpoints& checkpoints,
                             TrainingState& state, std::vector<NamedTensor>& best);

 private:
  /// The rows that the latest training pass has read.
  at::Tensor trained() const {
    return rows_->selection().values.defined() ? rows_->selection().values : rows_->values();
  }
  at::Tensor best_or_latest() const { return best_.defined() ? best_ : rows_->values().detach(); }
  std::vector<at::Tensor> saved_parts();

  const PreparedRank* rank_;
  const LearnedRows* rows_;
  Adam adam_;
  at::Tensor best_;
};

}  // namespace graft
