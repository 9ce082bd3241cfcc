#include "cli/src/launch/mpirun_line.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <regex>

#include <graft/core/error.hpp>

#include "comm/src/mpi/mpi_launch.hpp"
#include "comm/src/mpi/mpi_wire.hpp"
#include "comm/src/transport/transport.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

constexpr double kAnswerSeconds = 30;

std::string answer_of(const Words& command) {
  Child child(command, Child::kKept);
  const std::string text = child.wait(kAnswerSeconds) == 0 ? child.output() : "";
  return text.substr(0, text.find('\n'));
}

/// Each host once, with its count of ranks.
std::string host_list(const Words& hosts) {
  Words entries;
  for (auto host = hosts.begin(); host != hosts.end(); ++host) {
    if (std::find(hosts.begin(), host, *host) == host)
      entries.push_back(fmt::format("{}:{}", *host, std::ranges::count(hosts, *host)));
  }
  return fmt::to_string(fmt::join(entries, ","));
}

}  // namespace

MpirunSettings find_mpirun(Words command) {
  if (mpi_version() == "no MPI") throw InputError("graft launch needs MPI; pip install 'graft-gnn[mpi]' on every host");
  const std::string remedy = fmt::format("put the mpirun of {} on PATH, or name it with --mpirun", mpi_version());
  const std::string path = answer_of({"/bin/sh", "-c", "command -v -- \"$0\"", command.front()});
  if (path.empty()) throw InputError(fmt::format("there is no {}; {}", quote(command.front()), remedy));
  // By its whole path, mpirun tells the other hosts where its daemon and libraries are.
  command.front() = std::filesystem::absolute(path);
  const std::string version = answer_of({command.front(), "--version"});
  std::smatch number;
  if (!std::regex_search(version, number, std::regex(R"(\(Open (?:MPI|RTE)\) ((\d+)\.\d+))")) ||
      mpi_version().find("v" + number.str(1) + ".") == std::string::npos)
    throw InputError(fmt::format("{} is {}; {}", command.front(), quote(version), remedy));
  return {std::move(command), std::stoi(number.str(2))};
}

Words mpirun_line(const MpirunSettings& settings, const Words& program) {
  Words line = settings.mpirun;
  const auto add = [&](const Words& option, const std::string& name) {
    if (std::ranges::count(settings.mpirun, name) == 0) line.insert(line.end(), option.begin(), option.end());
  };
  const auto set = [&](const std::string& name, const std::string& value) { add({"--mca", name, value}, name); };
  const auto pass_on = [&](const std::string& name, const std::string& value) {
    const auto sets_it = [&](const std::string& word) { return word == name || word.starts_with(name + "="); };
    if (std::ranges::none_of(settings.mpirun, sets_it)) line.insert(line.end(), {"-x", name + "=" + value});
  };
  // From version 5 on, the daemons are another project's, with other names.
  const auto set_for_daemons = [&](const std::string& name_in_4, const std::string& name, const std::string& value) {
    if (settings.major_version < 5) return set(name_in_4, value);
    add({"--prtemca", name, value}, name);
  };

  add({"--host", host_list(settings.hosts)}, "--host");
  add({"--map-by", "slot"}, "--map-by");
  add({"--bind-to", "none"}, "--bind-to");
  if (!settings.networks.empty()) {
    const std::string networks = fmt::to_string(fmt::join(settings.networks, ","));
    set_for_daemons("plm_rsh_agent", "plm_ssh_agent", fmt::to_string(fmt::join(settings.ssh, " ")));
    // Otherwise the hosts start each other, and need each other's keys.
    set_for_daemons("plm_rsh_no_tree_spawn", "plm_ssh_no_tree_spawn", "1");
    set_for_daemons("orte_keep_fqdn_hostnames", "prte_keep_fqdn_hostnames", "1");
    set_for_daemons("oob_tcp_if_include", "prte_if_include", networks);
    set("btl_tcp_if_include", networks);
    // These are for all hosts. Graft narrows them on each to its own NICs on the networks.
    pass_on("GLOO_SOCKET_IFNAME", fmt::to_string(fmt::join(settings.nics, ",")));
    pass_on("NCCL_SOCKET_IFNAME", fmt::format("={}", fmt::join(settings.nics, ",")));
    if (!settings.leaves_transport_open) pass_on("NCCL_NET", "Socket");
  }

  if (!settings.leaves_transport_open) {
    set("pml", "ob1");
    // Between a host's ranks, only smcuda takes a GPU's memory. Naming it would fail on a host without a driver.
    set("btl", fmt::format("^{}{}", kNetworkComponents, settings.networks.empty() ? ",tcp" : ""));
  }
  for (const char* variable : {"LD_LIBRARY_PATH", "OMP_NUM_THREADS"}) {
    if (secure_getenv(variable) != nullptr) add({"-x", variable}, variable);
  }
  line.insert(line.end(), program.begin(), program.end());
  return line;
}

}  // namespace graft
