#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/src/commands/bench.hpp"
#include "runtime/src/job/job_start.hpp"

/// The commands of the graft program. Each reports its own errors, and returns the exit status.
namespace graft {

int train_command(const JobArguments& arguments);
int predict_command(const JobArguments& arguments);
int evaluate_command(const JobArguments& arguments);
int sweep_command(JobArguments arguments);
int profile_command(const std::filesystem::path& out, bool overwrite, const std::vector<std::string>& overrides);
int bench_command(const BenchOptions& options, const std::vector<std::string>& overrides);
int doctor_command(bool has_firewall);
/// `parts`, unless it is 0, stands in for a cluster file.
int partition_command(const JobArguments& arguments, const std::filesystem::path& out, int parts);
int keys_command(const std::string& prefix, bool as_markdown);
int info_command(const JobArguments& arguments);
int import_command(const JobArguments& arguments, const std::filesystem::path& out);
int fetch_command(const std::string& name, const std::filesystem::path& out, const std::string& mirror);

}  // namespace graft
