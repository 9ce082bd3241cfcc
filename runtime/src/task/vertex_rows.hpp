#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <vector>

#include "comm/src/transport/transport.hpp"
#include "core/src/kernels/matrix.hpp"
#include "core/src/util/archive.hpp"

/// Arrays with a row for each vertex. Rank 0 holds a slice of one at a time.
namespace graft {

using VertexRowSink = std::function<void(std::int64_t vertex, std::span<const float> row)>;

/// Some vertices, with a row each.
struct OwnedRows {
  std::vector<GlobalId> ids;
  std::vector<float> values;
};

void fields(auto& archive, MaybeConst<OwnedRows> auto& self) { archive(self.ids, self.values); }

/// Collective: rank 0's `sink` gets each rank's rows for its `ids`, which are those of the matrices side by side.
void gather_vertex_rows(Transport& transport, std::span<const GlobalId> ids, const std::vector<ConstMatrix>& own,
                        const VertexRowSink& sink);

/// The same into a .npy file, in the dataset's order.
void write_vertex_rows(Transport& transport, const std::filesystem::path& path, std::int64_t vertices,
                       std::span<const GlobalId> ids, const std::vector<ConstMatrix>& own);

void read_vertex_rows(const std::filesystem::path& path, const VertexRowSink& visit);

}  // namespace graft
