#include "cli/src/launch/survey.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <sstream>

#include <graft/core/error.hpp>

#include "cli/src/commands/doctor.hpp"
#include "comm/src/mpi/mpi_wire.hpp"
#include "comm/src/transport/transport.hpp"
#include "core/src/cluster/host.hpp"
#include "core/src/util/stopwatch.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

constexpr int kSshFailure = 255;
constexpr int kNoSuchCommand = 127;
/// A host may load LibTorch from a slow disk.
constexpr double kPatienceSeconds = 60;

std::string graft_version() { return version_text().substr(0, version_text().find('\n')); }

bool has_address(const std::vector<Nic>& nics, const Address& address) {
  return std::ranges::any_of(nics, [&](const Nic& nic) { return nic.address.value == address.value; });
}

bool is_on_any(const Nic& nic, const Words& networks) {
  return std::ranges::any_of(networks, [&](const std::string& network) { return nic.is_on(network); });
}

/// As mpirun decides it.
bool is_this_host(const std::string& name) {
  if (name == inspect_host().name) return true;
  const addrinfo wanted{.ai_family = AF_INET};
  addrinfo* found = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, &wanted, &found) != 0) return false;
  const Address address{ntohl(reinterpret_cast<const sockaddr_in*>(found->ai_addr)->sin_addr.s_addr)};
  freeaddrinfo(found);
  return address.is_loopback() || has_address(list_nics(), address);
}

std::string last_line(std::string text) {
  text.erase(text.find_last_not_of("\r\n ") + 1);
  std::erase_if(text, [](unsigned char c) { return c < ' ' && c != '\n'; });
  return text.substr(text.rfind('\n') + 1);
}

/// Lines that it does not know are a login's greetings.
void read_description(const std::string& text, HostReport& report) {
  std::string graft;
  std::string mpi;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string key;
    std::string first;
    std::string second;
    words >> key >> first >> second;
    if (key == "graft" && second.empty()) graft = line;
    if (key == "graft-mpi") mpi = line.substr(key.size() + 1);
    if (key == "graft-rdma") report.has_rdma = true;
    if (const auto address = Address::parse(second); address && key == "graft-nic")
      report.nics.push_back({first, *address});
    if (key == "graft-ssh")
      std::tie(report.ssh_client, report.ssh_server) = std::pair(Address::parse(first), Address::parse(second));
  }

  if (graft.empty()) {
    report.fault = fmt::format("cannot run {} ({}); install the same build of Graft there, with its libraries",
                               own_program(), last_line(text));
  } else if (graft != graft_version() || mpi.empty()) {
    report.fault = fmt::format("has {} and this host has {}; install the same build on every host",
                               graft == graft_version() ? "an earlier build" : graft, graft_version());
  } else if (mpi != mpi_version()) {
    report.fault = fmt::format("has {} and this host has {}; install the same MPI on every host", mpi, mpi_version());
  }
}

Words survey_command(const Words& ssh, const std::string& host) {
  Words program{own_program()};
  if (const char* path = secure_getenv("LD_LIBRARY_PATH"))
    program.insert(program.begin(), {"env", std::string("LD_LIBRARY_PATH=") + path});
  Words command = ssh;
  command.insert(command.end(),
                 {host, fmt::format("{0} {1} || {0} --version", command_text(program), kDescribeCommand)});
  return command;
}

std::string nics_text(const HostReport& host) {
  Words parts;
  for (const Nic& nic : host.nics) parts.push_back(fmt::format("{} on {}", nic.address.network_text(), nic.name));
  return fmt::format("{} has {}", host.name, parts.empty() ? "none" : fmt::to_string(fmt::join(parts, ", ")));
}

/// Those of both ends of each ssh connection.
Words networks_of_ssh(const std::vector<HostReport>& hosts) {
  const std::vector<Nic> own = list_nics();
  Words networks;
  const auto add = [&](const HostReport& host, const std::vector<Nic>& nics, const std::optional<Address>& address) {
    const auto nic =
        std::ranges::find(nics, address.value_or(Address()).value, [](const Nic& one) { return one.address.value; });
    if (nic == nics.end() || nic->address.is_loopback()) {
      throw InputError(fmt::format(
          "ssh reaches {} through address translation, a jump host or IPv6, and ranks need a direct IPv4 route; name a "
          "network that all hosts share, such as a VPN's, with --network ({})",
          host.name, nics_text(host)));
    }
    if (std::ranges::count(networks, nic->address.network_text()) == 0) networks.push_back(nic->address.network_text());
  };

  for (const HostReport& host : hosts) {
    if (host.is_local) continue;
    add(host, own, host.ssh_client);
    add(host, host.nics, host.ssh_server);
  }
  return networks;
}

}  // namespace

std::string own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::string describe_host() {
  std::string text = fmt::format("{}\ngraft-mpi {}\n", graft_version(), mpi_version());
  for (const auto& [name, address] : list_nics()) {
    if (!address.is_loopback()) text += fmt::format("graft-nic {} {}/{}\n", name, address.text(), address.bits);
  }
  if (std::error_code none; !std::filesystem::is_empty("/sys/class/infiniband", none) && !none) text += "graft-rdma\n";
  if (const char* connection = secure_getenv("SSH_CONNECTION")) {
    std::string client;
    std::string port;
    std::string server;
    std::istringstream(connection) >> client >> port >> server;
    text += fmt::format("graft-ssh {} {}\n", client, server);
  }
  return text;
}

std::vector<HostReport> survey_hosts(const Words& hosts, const Words& ssh) {
  std::vector<HostReport> reports;
  std::map<std::string, Child> sessions;
  for (const std::string& host : hosts) {
    if (std::ranges::count(reports, host, &HostReport::name) > 0) continue;
    reports.push_back({host, is_this_host(host)});
    if (!reports.back().is_local) sessions.try_emplace(host, survey_command(ssh, host), Child::kKept);
  }

  const Stopwatch watch;
  for (HostReport& report : reports) {
    if (report.is_local) {
      read_description(describe_host(), report);
      continue;
    }
    Child& session = sessions.at(report.name);
    const std::optional<int> status = session.wait(kPatienceSeconds - watch.seconds());
    if (!status || status == kSshFailure) {
      report.fault = fmt::format("cannot be reached by ssh ({}); make 'ssh {} true' work without a prompt",
                                 status ? last_line(session.output()) : "no answer", report.name);
    } else if (status == kNoSuchCommand && session.output().find("librar") == std::string::npos) {
      report.fault = fmt::format("has no {}; install Graft under the same path on every host", own_program());
    } else {
      read_description(session.output(), report);
    }
  }
  return reports;
}

Words choose_networks(const std::vector<HostReport>& hosts, const Words& given) {
  Words networks = given.empty() ? networks_of_ssh(hosts) : given;
  if (networks.empty()) return {};
  std::map<std::uint32_t, const HostReport*> owners;
  for (const HostReport& host : hosts) {
    bool is_connected = false;
    for (const Nic& nic : host.nics) {
      if (!is_on_any(nic, networks)) continue;
      is_connected = true;
      const HostReport& owner = *owners.try_emplace(nic.address.value, &host).first->second;
      if (&owner == &host || (owner.is_local && host.is_local)) continue;
      throw InputError(
          fmt::format("{} and {} both have the address {}, as on Docker's bridges; if they are two hosts, "
                      "name another network with --network ({})",
                      owner.name, host.name, nic.address.text(), nics_text(host)));
    }
    if (!is_connected) {
      throw InputError(fmt::format("{} has no address on {}; name a network that all hosts share with --network ({})",
                                   host.name, fmt::join(networks, ","), nics_text(host)));
    }
  }
  return networks;
}

Words nics_on(const Words& networks, const std::vector<HostReport>& hosts) {
  Words names;
  for (const HostReport& host : hosts) {
    for (const Nic& nic : host.nics) {
      if (is_on_any(nic, networks) && std::ranges::count(names, nic.name) == 0) names.push_back(nic.name);
    }
  }
  return names;
}

}  // namespace graft
