#pragma once

#include <span>
#include <vector>

#include "core/src/graph/ids.hpp"

namespace graft {

/// Positive sums under small integer keys. Clearing takes time for the keys in use only.
template <class Sum>
class BasicTally {
 public:
  explicit BasicTally(Index keys) : sums_(keys) {}

  void add(Index key, Sum amount) {
    if (sums_[key] == 0) keys_.push_back(key);
    sums_[key] += amount;
  }
  Sum operator[](Index key) const { return sums_[key]; }
  std::span<const Index> keys() const { return keys_; }
  void clear() {
    for (const Index key : keys_) sums_[key] = 0;
    keys_.clear();
  }

 private:
  std::vector<Sum> sums_;
  std::vector<Index> keys_;
};

using Tally = BasicTally<float>;

}  // namespace graft
