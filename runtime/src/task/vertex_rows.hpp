#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>

#include "comm/src/transport/transport.hpp"
#include "core/src/kernels/matrix.hpp"

/// Arrays with a row for each vertex. Rank 0 holds a slice of one at a time.
namespace graft {

/// Collective: rank 0 writes a .npy file with a row for each vertex. Each rank has the first rows of `own` for its
/// `ids`.
void write_vertex_rows(Transport& transport, const std::filesystem::path& path, std::int64_t vertices,
                       std::span<const GlobalId> ids, ConstMatrix own);

/// Calls `visit(vertex, row)` on each row of such a file.
void read_vertex_rows(const std::filesystem::path& path,
                      const std::function<void(std::int64_t, std::span<const float>)>& visit);

}  // namespace graft
