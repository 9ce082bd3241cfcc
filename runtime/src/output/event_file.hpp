#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "runtime/src/output/results.hpp"

namespace graft {

/// A run's metrics as TensorBoard's scalars, such as loss/train and accuracy/val, with the epoch as their step.
class EventFile {
 public:
  static constexpr const char* kName = "events.out.tfevents.graft";

  /// Replaces the one that `folder` has.
  explicit EventFile(const std::filesystem::path& folder);

  /// False if it could not be written.
  bool add(const EpochRecord& record);

 private:
  void write_event(std::int64_t step, const std::string& content);

  std::ofstream file_;
};

}  // namespace graft
