#include "core/src/cluster/host.hpp"

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <map>
#include <set>

namespace graft {
namespace {

namespace fs = std::filesystem;

/// The number at the start of a file; 0 if there is none, as in a limit of "max".
double read_number(const fs::path& path) {
  double value = 0;
  std::ifstream(path) >> value;
  return value;
}

/// The number after `key` in a file of keys and numbers.
double read_entry(const fs::path& path, const std::string& key) {
  std::ifstream file(path);
  double value = 0;
  for (std::string word; file >> word;) {
    if (word == key && file >> value) break;
  }
  return value;
}

/// The folders of this process's cgroup and of its ancestors, whose limits all apply.
std::vector<fs::path> cgroup_folders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, group);) {
    if (!controllers.empty() && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
    folders.push_back(root / "sys/fs/cgroup" / controllers);
    for (const auto& part : fs::path(group).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

void tighten(Limit& least, double amount, const fs::path& cgroup) {
  struct stat folder{};
  stat(cgroup.c_str(), &folder);
  if (least.amount == 0 || amount < least.amount) least = {amount, folder.st_ino};
}

Limit cpu_quota(const fs::path& root) {
  Limit least;
  for (const auto& folder : cgroup_folders(root, "cpu")) {
    double quota = read_number(folder / "cpu.cfs_quota_us");
    double period = read_number(folder / "cpu.cfs_period_us");
    std::ifstream(folder / "cpu.max") >> quota >> period;
    if (quota > 0 && period > 0) tighten(least, quota / period, folder);
  }
  return least;
}

Limit free_memory(const fs::path& root) {
  Limit least;
  for (const auto& folder : cgroup_folders(root, "memory")) {
    const double limit = read_number(folder / "memory.max") + read_number(folder / "memory.limit_in_bytes");
    const double used = read_entry(folder / "memory.stat", "anon") + read_entry(folder / "memory.stat", "total_rss");
    if (limit > 0) tighten(least, std::max(1.0, limit - used), folder);
  }
  return least;
}

int ranks_on_host(std::span<const Host> hosts, int rank) {
  return static_cast<int>(std::ranges::count(hosts, hosts[rank].name, &Host::name));
}

/// One rank's part of a limit; infinite if there is no limit.
double share_of(std::span<const Host> hosts, int rank, Limit Host::* limit) {
  const Host& own = hosts[rank];
  if ((own.*limit).amount == 0) return INFINITY;
  return (own.*limit).amount / static_cast<double>(std::ranges::count_if(hosts, [&](const Host& host) {
           return host.name == own.name && (host.*limit).cgroup == (own.*limit).cgroup;
         }));
}

std::vector<int> list_cpus(const cpu_set_t& set) {
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

int count_cores(const fs::path& root, std::span<const int> cpus) {
  std::set<std::string> cores;
  for (const int cpu : cpus) {
    std::string siblings = std::to_string(cpu);
    std::ifstream(root / "sys/devices/system/cpu" / ("cpu" + siblings) / "topology/thread_siblings_list") >> siblings;
    cores.insert(siblings);
  }
  return static_cast<int>(cores.size());
}

}  // namespace

Host inspect_host(const fs::path& root) {
  Host host;
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  host.name = name.data();

  cpu_set_t set{};
  sched_getaffinity(0, sizeof set, &set);
  host.cpus = list_cpus(set);
  // The launcher's mask, not the machine's size: a container or a batch job may never be given the rest.
  sched_getaffinity(getppid(), sizeof set, &set);
  host.machine_cpus = CPU_COUNT(&set);
  host.physical_cores = count_cores(root, host.cpus);
  host.quota_cores = cpu_quota(root);
  host.cgroup_free_bytes = free_memory(root);
  host.machine_free_bytes = 1024 * read_entry(root / "proc/meminfo", "MemAvailable:");
  std::error_code absent;
  std::ifstream(root / "proc/sys/kernel/random/boot_id") >> host.identity;
  host.identity += fs::read_symlink(root / "proc/self/ns/net", absent).string();
  return host;
}

int fair_threads(std::span<const Host> hosts, int rank) {
  const Host& own = hosts[rank];
  double cpus = 0;
  for (const int cpu : own.cpus) {
    cpus += 1.0 / static_cast<double>(std::ranges::count_if(hosts, [&](const Host& host) {
              return host.name == own.name && std::ranges::binary_search(host.cpus, cpu);
            }));
  }
  // Sibling hardware threads share the vector units that the kernels keep busy.
  double cores = cpus * own.physical_cores / static_cast<double>(own.cpus.size());
  cores = std::min(cores, std::ceil(share_of(hosts, rank, &Host::quota_cores)));
  return std::max(1, static_cast<int>(cores + 1e-6));
}

double fair_memory(std::span<const Host> hosts, int rank) {
  return std::min(hosts[rank].machine_free_bytes / ranks_on_host(hosts, rank),
                  share_of(hosts, rank, &Host::cgroup_free_bytes));
}

std::vector<std::string> names_of(std::span<const Host> hosts) {
  std::vector<std::string> names(hosts.size());
  std::ranges::transform(hosts, names.begin(), &Host::name);
  return names;
}

void make_names_distinct(std::span<Host> hosts) {
  std::map<std::string, std::map<std::string, std::size_t>> numbers;  // by name and identity
  for (Host& host : hosts) {
    auto& namesakes = numbers[host.name];
    const std::size_t number = namesakes.try_emplace(host.identity, namesakes.size() + 1).first->second;
    if (number > 1) host.name += " (" + std::to_string(number) + ")";
  }
}

bool bound_to_one_core(std::span<const Host> hosts, int rank) {
  const Host& own = hosts[rank];
  const bool quota_binds = share_of(hosts, rank, &Host::quota_cores) <= 1;
  return own.physical_cores == 1 && !quota_binds &&
         2 * std::ssize(own.cpus) * ranks_on_host(hosts, rank) <= own.machine_cpus;
}

double peak_resident_bytes() { return 1024 * read_entry("/proc/self/status", "VmHWM:"); }

}  // namespace graft
