#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace graft {

/// A cgroup's limit, which all processes under that cgroup share.
struct Limit {
  double amount = 0;  // 0 if there is none
  std::uint64_t cgroup = 0;
};

/// What one process may use of the machine it runs on.
struct Host {
  std::string name;
  std::vector<int> cpus;   // the affinity mask
  int machine_cpus = 1;    // what the process could be given, were it not bound
  int physical_cores = 1;  // the cores behind `cpus`
  Limit quota_cores;
  Limit cgroup_free_bytes;
  double machine_free_bytes = 0;
  std::string identity;  // tells apart machines, or network namespaces, of the same name
};

/// Reads this process's limits from /proc and /sys under `root`, for cgroup v1 and v2.
Host inspect_host(const std::filesystem::path& root = "/");

/// How many threads `hosts[rank]` should run, given that ranks on one machine share the CPUs they have in common.
int fair_threads(std::span<const Host> hosts, int rank);

/// This rank's part of the free memory of its machine and of its cgroup.
double fair_memory(std::span<const Host> hosts, int rank);

std::vector<std::string> names_of(std::span<const Host> hosts);

/// Adds a number to the names of different hosts that have the same one.
void make_names_distinct(std::span<Host> hosts);

/// Whether the ranks on this rank's machine are bound to one core each and leave at least half of it idle.
bool bound_to_one_core(std::span<const Host> hosts, int rank);

double peak_resident_bytes();

inline constexpr double kMebibyte = 1024.0 * 1024.0;
/// A process with LibTorch and MPI loaded, before it holds any data.
inline constexpr double kProcessBytes = 175 * kMebibyte;

}  // namespace graft
