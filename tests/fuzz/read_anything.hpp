#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace graft::test {

/// A valid input for each reader. Its first byte picks the reader, and the rest is that reader's files.
std::vector<std::string> sample_inputs();

/// Writes the files of an input into `folder`, and reads them. Returns false if they are refused with an InputError;
/// any other exception is a fault.
bool read_anything(std::string_view input, const std::filesystem::path& folder);

}  // namespace graft::test
