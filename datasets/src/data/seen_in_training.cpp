#include "datasets/src/data/seen_in_training.hpp"

#include <yaml-cpp/binary.h>

#include <algorithm>

#include "core/src/util/archive.hpp"

namespace graft {
namespace {

constexpr std::uint64_t kSightings = std::uint64_t{2} * SeenInTraining::kLabelHashes;

std::uint64_t first_entry_of(std::uint64_t id_hash) { return (id_hash >> 24U) * kSightings; }

}  // namespace

void SeenInTraining::add(std::uint64_t id_hash, Sighting sighting) {
  entries_.push_back(first_entry_of(id_hash) + (sighting.split == kTrain ? 0 : kLabelHashes) + sighting.label_hash);
}

void SeenInTraining::settle() {
  std::ranges::sort(entries_);
  entries_.erase(std::ranges::unique(entries_, {}, [](std::uint64_t entry) { return entry / kSightings; }).begin(),
                 entries_.end());
}

std::optional<SeenInTraining::Sighting> SeenInTraining::find(std::uint64_t id_hash) const {
  const std::uint64_t first = first_entry_of(id_hash);
  const auto found = std::ranges::lower_bound(entries_, first);
  if (found == entries_.end() || *found >= first + kSightings) return {};
  return Sighting{*found - first < kLabelHashes ? kTrain : kValidation, static_cast<unsigned>(*found % kLabelHashes)};
}

std::string SeenInTraining::to_text() const {
  const std::string bytes = serialize(entries_, Integers::as_differences);
  return YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

SeenInTraining SeenInTraining::from_text(const std::string& text) {
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(text);
  SeenInTraining seen;
  seen.entries_ = deserialize<std::vector<std::uint64_t>>({reinterpret_cast<const char*>(bytes.data()), bytes.size()},
                                                          Integers::as_differences);
  seen.settle();
  return seen;
}

}  // namespace graft
