#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace graft {

enum class LinkLoss : std::uint8_t { bce, bpr, softmax };
constexpr auto names_of(LinkLoss /*any*/) { return std::array{"bce", "bpr", "softmax"}; }

/// The decoder that needs no module.
inline constexpr const char* kDotDecoder = "dot";

struct LinkOptions {
  std::string decoder = kDotDecoder;
  LinkLoss loss = LinkLoss::bce;
  std::int64_t negatives = 1;
  std::int64_t batch_size = 0;  // 0: all
  std::int64_t pool = 512;      // 0: all
  bool hide_pairs = false;
};

}  // namespace graft
