#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <graft/comm/island.hpp>

#include "core/src/cluster/collective_plan.hpp"

namespace graft {

/// This rank's connections over one NIC. Frames to one peer arrive in order, or not at all; noticing that is not its
/// job.
class Plane {
 public:
  static constexpr std::int64_t kMostFrameBytes = 12 * (kChunkBytes + 64);
  /// So many frames may be under way to a peer that has not been told of more.
  static constexpr int kFirstFramesUnderWay = 6;

  /// They run on any thread.
  struct Handlers {
    std::function<void(int peer, std::string_view frame)> received;  // the frame may be followed by other bytes
    std::function<void(int peer)> broken;                            // for good
  };

  virtual ~Plane() = default;

  /// Does not block. The caller keeps the result until the frame has arrived.
  virtual std::shared_ptr<const void> send(int peer, std::string frame) = 0;
  /// From now on, `peer` may have so many frames under way to this rank.
  virtual void expect(int /*peer*/, int /*frames*/) {}
};

/// Called by all ranks at once, each with its own address on the plane and the peers that it will hear from; it may
/// block.
using PlaneFactory = std::function<std::unique_ptr<Plane>(
    const std::shared_ptr<Rendezvous>&, const std::string& address, std::span<const int> peers, Plane::Handlers)>;

void register_plane_library(PlaneFactory factory);

}  // namespace graft
