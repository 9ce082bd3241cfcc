#pragma once

#include <cstdint>
#include <span>

#include "core/src/graph/ids.hpp"
#include "core/src/util/hash.hpp"

namespace graft {

/// Samples the edges into one target: it keeps each with the probability fanout / degree. The draw is the source's, so
/// targets share their samples, and need far fewer rows than with a draw for each edge (LABOR; Balin and Catalyurek
/// 2023).
class NeighbourSample {
 public:
  /// A `fanout` below 1 keeps all.
  NeighbourSample(std::uint64_t key, std::int64_t fanout, Index degree)
      : key_(key), multiplicity_(fanout > 0 && degree > fanout ? degree / static_cast<double>(fanout) : 1) {}

  bool keeps_all() const { return multiplicity_ == 1; }
  bool keeps(GlobalId source) const { return (mix(key_, to_integer(source)) >> 32U) < threshold_; }
  /// How many edges a kept one stands for. With this weight, a sum is unbiased.
  float multiplicity() const { return static_cast<float>(multiplicity_); }

 private:
  std::uint64_t key_;
  double multiplicity_;
  std::uint64_t threshold_ = static_cast<std::uint64_t>(0x1p32 / multiplicity_);
};

/// That of a model's `hop`, from a list that goes from its outputs inward; below 1 if it takes all neighbours.
inline std::int64_t fanout_of(std::span<const std::int64_t> fanouts, int hop, int hops) {
  const int from_outputs = hops - 1 - hop;
  return from_outputs >= 0 && from_outputs < std::ssize(fanouts) ? fanouts[from_outputs] : 0;
}

}  // namespace graft
