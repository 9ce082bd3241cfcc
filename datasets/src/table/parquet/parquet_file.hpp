#pragma once

#include <filesystem>
#include <memory>

#include "datasets/src/table/parquet/module.hpp"

namespace graft {

/// Throws InputError, naming `for_file`, if this Graft has no such module.
const ParquetModule& parquet_module(const std::filesystem::path& for_file);

/// All its failures are InputErrors.
std::unique_ptr<RowReader> open_parquet(const std::filesystem::path& file);

}  // namespace graft
