#pragma once

#include <span>
#include <vector>

#include <graft/core/ids.hpp>

namespace graft {

/// Positive sums under small integer keys. Clearing takes time for the keys in use only.
class Tally {
 public:
  explicit Tally(Index keys) : sums_(keys) {}

  void add(Index key, float amount) {
    if (sums_[key] == 0) keys_.push_back(key);
    sums_[key] += amount;
  }
  float operator[](Index key) const { return sums_[key]; }
  std::span<const Index> keys() const { return keys_; }
  void clear() {
    for (const Index key : keys_) sums_[key] = 0;
    keys_.clear();
  }

 private:
  std::vector<float> sums_;
  std::vector<Index> keys_;
};

}  // namespace graft
