#pragma once

#include <algorithm>
#include <cstdint>

#include "comm/src/planes/plane.hpp"

namespace graft {

/// How many bytes a lane may have under way: what it delivers in an empty round trip and kQueueSeconds. That keeps a
/// fast lane busy through the pauses of a CPU quota, and a slow one from holding up the stream.
class LaneWindow {
 public:
  static constexpr double kQueueSeconds = 0.1;
  static constexpr std::int64_t kLeastBytes = 2 * kChunkBytes;

  std::int64_t bytes() const { return static_cast<std::int64_t>(bytes_); }

  /// How many frames may be under way. The peer keeps memory for each, so they are many only on a long, fast path.
  int frames() const {
    constexpr double kMostFrames = 1024;
    const double on_the_wire = bytes_ * (1 - (kQueueSeconds / (least_seconds_ + kQueueSeconds)));
    return Plane::kFirstFramesUnderWay +
           static_cast<int>(std::min(kMostFrames, 2 * on_the_wire / Plane::kMostFrameBytes));
  }

  /// A frame that brought the lane's load to `load` bytes was acknowledged after `seconds`. A light load says little
  /// of the lane's rate, so the window grows to twice the load at most.
  void learn(std::int64_t load, double seconds) {
    least_seconds_ = std::min(least_seconds_, seconds);
    if (load == 0) return;
    const double allowed = least_seconds_ + kQueueSeconds;
    const double fitting = static_cast<double>(load) * std::clamp(allowed / seconds, 0.5, 2.0);
    if (seconds > allowed || fitting > bytes_) bytes_ = std::max<double>(kLeastBytes, (bytes_ + fitting) / 2);
  }

 private:
  double bytes_ = kLeastBytes;
  double least_seconds_ = kUnlimited;
};

}  // namespace graft
