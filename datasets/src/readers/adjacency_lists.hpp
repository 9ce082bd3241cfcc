#pragma once

#include "datasets/src/readers/end_reader.hpp"

/// Text files in which each line is a source and then all its targets, between blanks.
namespace graft {

/// Unless the user has `said`, they are if their first lines hold whole numbers, and have three or more lengths.
bool holds_adjacency_lists(const std::filesystem::path& path, Toggle said);
/// Whether some target has no line of its own, as each vertex of one set would.
bool lists_have_two_sets(const std::filesystem::path& path);
EdgeList read_adjacency_lists(const std::filesystem::path& path, EndReader& ends);

}  // namespace graft
