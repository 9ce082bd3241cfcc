#pragma once

#include <filesystem>
#include <map>
#include <string>

#include <graft/partition/planner.hpp>

namespace graft {

/// What a plan was made for, as names and values that make sense to a user.
using PlanIdentity = std::map<std::string, std::string>;

inline constexpr const char* kRanksKey = "the number of ranks";  // every identity has it

/// Writes the shards and then plan.json, so a folder without that file holds no plan. docs/files.md has the format.
void write_plan(const std::filesystem::path& folder, const Plan& plan, const PlanIdentity& identity);

/// Throws InputError, naming each difference, if the plan was made for anything but `identity`.
Plan read_plan(const std::filesystem::path& folder, const PlanIdentity& identity);

std::string to_json(const PlanSummary& summary);
PlanSummary summary_from_json(const std::string& json);

}  // namespace graft
