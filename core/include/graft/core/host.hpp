#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace graft {

/// What one process may use of the machine it runs on.
struct Host {
  std::string name;
  std::vector<int> cpus;   // the affinity mask
  int machine_cpus = 1;    // what the process could be given, were it not bound
  int physical_cores = 1;  // the cores behind `cpus`
  double quota_cores = 0;  // the cgroup's CPU quota; 0 if there is none
  double free_bytes = 0;   // the least of the machine's and the cgroup's free memory
};

/// Reads this process's limits from /proc and /sys under `root`, for cgroup v1 and v2.
Host inspect_host(const std::filesystem::path& root = "/");

/// How many threads `hosts[rank]` should run, given that ranks on one machine share the CPUs they have in common.
int fair_threads(std::span<const Host> hosts, int rank);

/// The number of ranks on the same machine as `rank`, itself included.
int ranks_on_host(std::span<const Host> hosts, int rank);

/// Whether the ranks on this rank's machine are bound to one core each and leave at least half of it idle.
bool bound_to_one_core(std::span<const Host> hosts, int rank);

double peak_resident_bytes();

inline constexpr double kMebibyte = 1024.0 * 1024.0;
/// A process with LibTorch and MPI loaded, before it holds any data.
inline constexpr double kProcessBytes = 175 * kMebibyte;

}  // namespace graft
