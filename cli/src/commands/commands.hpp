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
  bool may_name_a_run = false;  // `config` may be a run's folder
};

struct BenchOptions {
  double megabytes = 16;
  int repeats = 3;
  std::vector<std::string> ways{"graft", "planes", "mpi", "gloo"};
};

int train_command(const JobArguments& arguments);
int predict_command(const JobArguments& arguments);
int profile_command(const std::filesystem::path& out, bool overwrite, const std::vector<std::string>& overrides);
int bench_command(const BenchOptions& options, const std::vector<std::string>& overrides);
int doctor_command();
/// `parts`, unless it is 0, stands in for a cluster file.
int partition_command(const JobArguments& arguments, const std::filesystem::path& out, int parts);
int info_command(const JobArguments& arguments);
int import_command(const JobArguments& arguments, const std::filesystem::path& out);
int fetch_command(const std::string& name, const std::filesystem::path& out, const std::string& mirror);

/// Graft's version on the first line, and the libraries in use on the others.
std::string version_text();

/// Runs work that needs no other rank.
int run_alone(const std::function<void()>& work);

}  // namespace graft
