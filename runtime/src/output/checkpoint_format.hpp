#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/src/output/training_state.hpp"

inline constexpr std::string_view kCheckpointMagic = "GRAFTCKP";

/// docs/files.md has the format.
namespace graft {

std::string encode_checkpoint(Checkpoint checkpoint);

/// None if the `file` is damaged. Throws InputError, naming `path`, for a later format.
std::optional<Checkpoint> decode_checkpoint(std::string_view file, const std::filesystem::path& path);

}  // namespace graft
