#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "partition/src/plan/plan.hpp"

namespace graft {

/// One thing that a plan was made for.
struct PlanFact {
  std::string key;  // this and the value are stored, so neither may be reworded
  std::string value;
  std::string name = key;  // for messages
};

using PlanIdentity = std::vector<PlanFact>;

inline constexpr const char* kRanksKey = "ranks";  // every identity has it

/// Writes the shards and then plan.json, so a folder without that file holds no plan. docs/files.md has the format.
void write_plan(const std::filesystem::path& folder, const Plan& plan, const PlanIdentity& identity);

enum class ShardReading : std::uint8_t { on_demand, at_once };

/// Throws InputError, naming each difference, if the plan was made for anything but `identity`.
Plan read_plan(const std::filesystem::path& folder, const PlanIdentity& identity,
               ShardReading reading = ShardReading::on_demand);

/// Whether the folder holds a plan of a release with other defaults.
bool has_earlier_defaults(const std::filesystem::path& folder);

std::string to_json(const PlanSummary& summary);
PlanSummary summary_from_json(const std::string& json);

}  // namespace graft
