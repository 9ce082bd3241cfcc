#pragma once

#include <memory>
#include <vector>

#include "comm/src/transport/transport.hpp"

namespace graft {

/// Ranks that are threads of this process. They share one progress thread, which ends with this object.
class Loopback {
 public:
  explicit Loopback(int ranks);
  Loopback(const Loopback&) = delete;
  Loopback& operator=(const Loopback&) = delete;
  ~Loopback();

  Transport& operator[](int rank) const;
  /// For when a rank has failed: from now on every receive ends at once, with zeros, so that no other rank waits.
  void release_all();

 private:
  class Switch;
  class LoopbackRank;

  std::vector<std::unique_ptr<LoopbackRank>> ranks_;
  std::unique_ptr<Switch> switch_;
};

}  // namespace graft
