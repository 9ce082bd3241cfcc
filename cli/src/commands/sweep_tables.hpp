#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>

namespace graft {

struct SweptRun {
  std::map<std::string, std::string> values;  // as YAML, by key
  std::filesystem::path folder;               // it has no summary.json if the run has diverged
};

/// Writes runs.csv and sweep.csv, which docs/files.md describes. Returns the latter's first metric as a table for a
/// person. Throws InputError if no run has a result.
std::string write_sweep_tables(const std::filesystem::path& folder, std::span<const SweptRun> runs);

}  // namespace graft
