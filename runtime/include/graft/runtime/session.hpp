#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <graft/runtime/model.hpp>

/// One level below `graft train`: Graft reads, measures and plans, and the loop and the loss are yours, and the
/// optimizer if you like.
namespace graft {

/// One rank's rows of a pass. No vertex is on two ranks, and a rank may have none. All are on the rank's device.
///
/// In a link task a row is a pair. It has one score, the label 1 or 0 as float32, and two `vertices`. The training pass
/// gives one batch's positives, and then their negatives in the same order.
struct Outputs {
  at::Tensor scores;  // float32 [rows, classes]
  at::Tensor labels;  // int64 [rows] with -1 for none; for multi-label and regression, float32 [rows, classes] with NaN
  at::Tensor vertices;    // int64 [rows]: positions in the dataset
  at::Tensor train_mask;  // bool [rows]
  at::Tensor val_mask;
  at::Tensor test_mask;
};

/// All ranks call the functions that are not const in the same order.
class Session {
 public:
  struct State;
  explicit Session(State& state) : state_(&state) {}

  int rank() const;
  int size() const;
  Model& model() const;
  /// From the configuration, for a loop that wants to follow it.
  std::int64_t epochs() const;
  std::int64_t updates_in_epoch() const;
  double learning_rate() const;
  std::filesystem::path output() const;
  /// The labelled vertices of each split, in the whole graph.
  std::int64_t train_size() const;
  std::int64_t val_size() const;
  std::int64_t test_size() const;

  /// The training passes so far, those before a `resume` among them.
  std::int64_t epoch() const;
  /// The training vertices or positives of the latest one, on all ranks.
  std::int64_t batch_size() const;

  /// A pass with gradients and dropout that covers the training split, or its next batch. Each call has new dropout
  /// masks.
  Outputs train_pass();
  /// Sets every parameter's gradient to that of the sum of all ranks' losses. `loss` is this rank's part, from the
  /// latest `train_pass`: a sum over its rows, divided by a size of all ranks, such as batch_size(). Add a penalty on
  /// the parameters on one rank, or divide it by size(). The gradients are clipped as train.clip_grad_norm asks.
  void backward(const at::Tensor& loss);
  /// Updates all parameters as `graft train` does, with its optimizer and its schedule. A loop with an optimizer of its
  /// own leaves this out, and Graft then updates only the learned rows, before anything reads them again.
  void step();

  /// A pass without them that covers the validation and test splits.
  Outputs evaluation_pass();

  /// The sum of all ranks' values.
  double sum(double value);
  /// Rank 0 writes the weights, in the form that model.init_from reads.
  void save(const std::filesystem::path& path);
  /// Rank 0 writes a checkpoint as `graft train` does, with its `own_state`, such as an optimizer's.
  void save_checkpoint(const std::string& own_state = {});
  /// Goes on from the latest checkpoint in the output folder, and returns its `own_state`, which is empty if `graft
  /// train` wrote it. None if there is no checkpoint.
  std::optional<std::string> resume();

 private:
  State* state_;
};

/// Sets up the job of a configuration, alone or under mpirun, and calls `loop` on every rank. Reports any error, and
/// returns the exit status. Register the models first. No rank is left out, whatever plan.drop_ranks says, so every
/// rank holds the same model throughout. A program that has started MPI itself may call it again and again; any other,
/// once.
int run_session(const std::filesystem::path& config, const std::vector<std::string>& overrides,
                const std::function<void(Session&)>& loop);

}  // namespace graft
