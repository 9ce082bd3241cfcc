#pragma once

#include <array>
#include <cstdint>

#include "core/src/util/names.hpp"

namespace graft {

/// A key that is on, off, or left to Graft.
enum class Toggle : std::uint8_t { automatic, on, off };
constexpr auto names_of(Toggle /*any*/) { return std::array{"auto", "true", "false"}; }

}  // namespace graft
