#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

/// The commands of the graft program. Each reports its own errors, and returns the exit status.
namespace graft {

struct JobArguments {
  std::filesystem::path config;
  std::vector<std::string> overrides;
};

int train_command(const JobArguments& arguments);
int predict_command(const JobArguments& arguments);
int profile_command(const std::filesystem::path& out, bool overwrite);
int partition_command(const JobArguments& arguments, const std::filesystem::path& out);

/// Runs work that needs no other rank.
int run_alone(const std::function<void()>& work);

}  // namespace graft
