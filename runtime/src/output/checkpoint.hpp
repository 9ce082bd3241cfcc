#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/src/output/training_state.hpp"

namespace graft {

/// The checkpoints of a run's folder. The latest two are kept.
class Checkpoints {
 public:
  explicit Checkpoints(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path path(std::int64_t epoch) const;
  /// Of the learned rows that go with it. They are written first.
  std::filesystem::path rows_path(std::int64_t epoch) const { return path(epoch).replace_extension(".rows.npy"); }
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
  void remove(std::int64_t epoch) const;

  std::filesystem::path folder_;
};

/// Throws InputError unless the checkpoint's epochs were on the dataset with this `fingerprint`.
void require_same_dataset(const Checkpoint& checkpoint, const std::map<std::string, std::string>& fingerprint,
                          const Config& config);

}  // namespace graft
