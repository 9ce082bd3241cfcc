#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

/// Tells what a file is from its first bytes, its *head*, and from its name.
namespace graft {

inline constexpr std::int64_t kHeadBytes = 4096;

/// The first word of a KONECT edge list's first line: sym (undirected), asym (directed) or bip (two sets of ids).
std::optional<std::string> konect_kind(std::string_view head);

/// If the file is of a format that Graft does not read, throws an InputError that names it and says how to convert it.
void refuse_foreign_file(const std::filesystem::path& path, std::string_view head);

/// What to do with pickled data, for the end of a message.
inline constexpr const char* kPickleRemedy =
    "Files are never unpickled, since that can run any code. If you trust the file, load it in Python, and save the "
    "graph's "
    "arrays with numpy.savez(FILE, edge_index=..., x=..., y=...), or export a PyG or DGL object with export_graph.py";

}  // namespace graft
