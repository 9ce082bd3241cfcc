#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/src/graph/split.hpp"

namespace graft {

/// The vertices or pairs that some weights were trained or validated on, so that no later job tests on them. Each is a
/// hash of 40 bits of its ids, with 7 of its label, and so the weights name none of them.
class SeenInTraining {
 public:
  struct Sighting {
    Split split = kTrain;
    unsigned label_hash = 0;
  };
  static constexpr unsigned kLabelHashes = 128;

  /// Call `settle` after the last.
  void add(std::uint64_t id_hash, Sighting sighting);
  void settle();

  bool empty() const { return entries_.empty(); }
  /// The one in training, if it has been in both splits.
  std::optional<Sighting> find(std::uint64_t id_hash) const;

  /// docs/files.md has the format. Reading throws std::runtime_error.
  std::string to_text() const;
  static SeenInTraining from_text(const std::string& text);

 private:
  std::vector<std::uint64_t> entries_;  // sorted: the id's hash, the split's bit, and the label's hash
};

}  // namespace graft
