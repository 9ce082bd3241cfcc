#pragma once

#include "cli/src/launch/child.hpp"
#include "comm/src/planes/nics.hpp"

namespace graft {

/// The hidden command that prints `describe_host`.
inline constexpr const char* kDescribeCommand = "describe-host";

/// What a host has said of itself.
struct HostReport {
  std::string name;
  bool is_local = false;
  std::string fault;  // with its remedy; empty if the host can take part
  std::vector<Nic> nics;
  bool has_rdma = false;
  std::optional<Address> ssh_client;  // the two ends of the connection, as the host saw them
  std::optional<Address> ssh_server;
};

/// This program, by its whole path.
std::string own_program();

/// This host's versions and networks, as lines for `survey_hosts`.
std::string describe_host();

/// Runs this program on all hosts at once, under the same path and by the command `ssh`, as mpirun will.
std::vector<HostReport> survey_hosts(const Words& hosts, const Words& ssh);

/// The subnets that a job on these hosts should use: those that ssh has shown to work, unless some are `given`. Throws
/// InputError if the hosts have no network in common.
Words choose_networks(const std::vector<HostReport>& hosts, const Words& given);

/// The names that the hosts' NICs on those networks have, each once.
Words nics_on(const Words& networks, const std::vector<HostReport>& hosts);

}  // namespace graft
