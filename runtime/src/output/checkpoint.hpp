#pragma once

#include <filesystem>
#include <optional>

#include "core/src/config/choice.hpp"
#include "core/src/config/config.hpp"
#include "core/src/io/output_folder.hpp"
#include "runtime/src/output/training_state.hpp"

namespace graft {

/// The name of the file of learned rows that goes with the checkpoint of an epoch.
std::string rows_name(std::int64_t epoch);

/// The epochs that a folder has a checkpoint of, newest first.
std::vector<std::int64_t> checkpoint_epochs(const std::filesystem::path& folder);

/// The newest that is whole, with its learned rows; none if the folder has no such.
std::optional<Checkpoint> newest_whole_checkpoint(const std::filesystem::path& folder);

/// The checkpoints of a run's folder. The latest two are kept.
class Checkpoints {
 public:
  /// Throws InputError for a file of the user's that is named as one. The folder must outlive it.
  explicit Checkpoints(OutputFolder& folder);

  std::filesystem::path path(std::int64_t epoch) const;
  std::vector<std::int64_t> epochs() const { return checkpoint_epochs(folder_->path()); }

  /// The newest that is whole, with a warning for each that is not. Throws InputError if there are some, and none is.
  std::optional<Checkpoint> read() const;
  bool has_whole_up_to(std::int64_t epoch) const;

  /// Where to write a checkpoint's learned rows, before the checkpoint itself.
  std::filesystem::path reserve_rows(std::int64_t epoch) const;
  /// Older ones go only once this one is on the disk.
  void write(const Checkpoint& checkpoint) const;
  /// Renames those after `epoch`, so that they are neither read nor counted.
  void set_aside_after(std::int64_t epoch, const std::string& ending = ".bad") const;

 private:
  OutputFolder* folder_;
};

/// Refuses another model, and warns of settings that change the losses from here on.
void compare_settings(const Checkpoint& checkpoint, const Config& config, const Location& where);

/// Throws InputError unless the checkpoint's epochs were on the dataset with this `fingerprint`.
void require_same_dataset(const Checkpoint& checkpoint, const std::map<std::string, std::string>& fingerprint,
                          const Config& config);

/// What a job that goes on from a checkpoint takes from it, where it sets no key itself: what Graft chose then, and the
/// defaults of that release.
std::vector<Choice> settings_to_resume(const Checkpoint& checkpoint, const Config& config);

}  // namespace graft
