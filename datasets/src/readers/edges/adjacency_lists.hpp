#pragma once

#include "datasets/src/readers/end_reader.hpp"

/// Text files in which each line is a source and then all its targets, between blanks.
namespace graft {

/// Unless the user has `said`, they are if their first lines hold whole numbers, and have three or more lengths.
bool holds_adjacency_lists(const std::filesystem::path& path, Toggle said);

EdgeList read_adjacency_lists(const std::filesystem::path& path, EndReader& ends);

}  // namespace graft
