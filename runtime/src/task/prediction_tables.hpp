#pragma once

#include <filesystem>

#include "runtime/src/task/task.hpp"

/// The tables of `graft predict`, from the arrays that it has written. docs/files.md has their columns.
namespace graft {

void write_prediction_table(const PredictionFiles& files, const std::filesystem::path& logits,
                            const DataSchema& schema);

/// In Parquet.
void write_embedding_table(const PredictionFiles& files, const std::filesystem::path& embeddings,
                           const std::filesystem::path& out);

}  // namespace graft
