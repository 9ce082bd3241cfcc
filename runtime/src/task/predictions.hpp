#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "comm/src/transport/transport.hpp"
#include "core/src/kernels/matrix.hpp"
#include "datasets/src/data/data_schema.hpp"

/// The files of `graft predict`. Rank 0 holds a slice of them at a time.
namespace graft {

/// Collective: rank 0 writes a .npy file with a row for each vertex. Each rank has the first rows of `own` for its
/// `ids`.
void write_vertex_rows(Transport& transport, const std::filesystem::path& path, std::int64_t vertices,
                       std::span<const GlobalId> ids, ConstMatrix own);

/// Turns the scores in the file `logits` into a table. `ids` is empty if they count from 0.
void write_prediction_table(const std::filesystem::path& path, const std::filesystem::path& logits,
                            std::span<const std::string> ids, const DataSchema& schema);

}  // namespace graft
