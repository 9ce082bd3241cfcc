#pragma once

#include <array>
#include <cstdint>

#include "core/src/util/names.hpp"

namespace graft {

enum class DeviceWish : std::uint8_t { automatic, cpu, cuda };
constexpr auto names_of(DeviceWish /*any*/) { return std::array{"auto", "cpu", "cuda"}; }

}  // namespace graft
