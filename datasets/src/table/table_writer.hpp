#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "datasets/src/table/parquet/module.hpp"

namespace graft {

/// A table in CSV, which takes no vectors, or in Parquet, as the ending says. It appears under its name on `commit`.
std::unique_ptr<RowWriter> create_table(const std::filesystem::path& path, std::span<const OutputColumn> columns);

}  // namespace graft
