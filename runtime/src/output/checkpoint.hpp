#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/src/io/safetensors.hpp"
#include "runtime/src/output/results.hpp"

/// docs/files.md has the format. A change to any `fields` that it stores needs a new version.
namespace graft {

/// Adam's, for one parameter. It is empty until the parameter has had a gradient.
struct Moments {
  std::int64_t steps = 0;
  std::vector<float> mean;
  std::vector<float> square;
};

void fields(auto& archive, MaybeConst<Moments> auto& self) { archive(self.steps, self.mean, self.square); }

/// What the ranks need to go on, on any plan. Dropout and the learning rate follow from the epoch and the settings.
struct TrainingState {
  std::int64_t epoch = 0;  // the last one done
  std::vector<NamedTensor> weights;
  std::vector<Moments> moments;  // by parameter
  std::vector<NamedTensor> best_weights;
};

void fields(auto& archive, MaybeConst<TrainingState> auto& self) {
  archive(self.epoch, self.weights, self.moments, self.best_weights);
}

struct Checkpoint {
  std::map<std::string, std::string> settings;  // from `in_brief`
  std::map<std::string, std::string> dataset;   // from `fingerprint`
  History history;  // with the last epoch alone, since metrics.jsonl has the others; version 1 has all
  TrainingState state;
};

void fields(auto& archive, MaybeConst<Checkpoint> auto& self) {
  archive(self.settings, self.dataset, self.history, self.state);
}

/// The checkpoints of a run's folder. The latest two are kept.
class Checkpoints {
 public:
  explicit Checkpoints(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path path(std::int64_t epoch) const;
  /// Newest first.
  std::vector<std::int64_t> epochs() const;

  /// The newest that is whole, with a warning for each that is not. Throws InputError if there are some, and none is.
  std::optional<Checkpoint> read() const;
  bool has_whole_up_to(std::int64_t epoch) const;
  /// Older ones go only once this one is on the disk.
  void write(const Checkpoint& checkpoint) const;

  /// Renames those after `epoch`, so that they are neither read nor counted.
  void set_aside_after(std::int64_t epoch) const;
  void remove_all() const;

 private:
  std::filesystem::path folder_;
};

}  // namespace graft
