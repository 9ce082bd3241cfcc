#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace graft {

/// The whole of a file that the user named. Throws InputError if it cannot be read.
std::string read_file(const std::filesystem::path& path);

/// Replaces a file in one step, so that no reader ever sees part of it.
void write_file(const std::filesystem::path& path, std::string_view content);

/// Creates a folder and proves that it takes files. Throws InputError otherwise.
void make_output_folder(const std::filesystem::path& folder);

}  // namespace graft
