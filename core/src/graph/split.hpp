#pragma once

#include <array>
#include <cstdint>

namespace graft {

enum Split : std::uint8_t { kTrain, kValidation, kTest };
inline constexpr std::array kSplits{kTrain, kValidation, kTest};

constexpr const char* name_of(Split split) { return std::array{"training", "validation", "test"}[split]; }

/// The splits that a vertex is in, a bit for each.
using SplitBits = std::uint8_t;

constexpr SplitBits bit_of(Split split) { return static_cast<SplitBits>(1U << split); }

}  // namespace graft
