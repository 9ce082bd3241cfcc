#pragma once

#include <filesystem>

#include "core/src/config/config.hpp"
#include "datasets/src/data/dataset.hpp"
#include "runtime/src/output/results.hpp"

namespace graft {

/// Writes one self-contained page about a plan, and about its run unless that is null.
void write_report(const std::filesystem::path& path, const Config& config, const DatasetInfo& info,
                  const PlanSummary& plan, const RunSummary* run);

}  // namespace graft
