#include "comm/src/planes/chosen_network.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include <graft/core/error.hpp>

#include "comm/src/planes/nics.hpp"
#include "comm/src/transport/torchrun.hpp"
#include "core/src/cluster/host.hpp"

namespace graft {
namespace {

constexpr const char* kLoopback = "127.0.0.1";
constexpr const char* kNetworksOfMpi = "OMPI_MCA_btl_tcp_if_include";

/// In the order of the names and subnets that the variable lists.
std::vector<Nic> nics_named_in(const char* variable) {
  const char* text = secure_getenv(variable);
  const std::vector<Nic> all = list_nics();
  std::vector<Nic> named;
  std::istringstream list(text == nullptr ? "" : text);
  for (std::string network; std::getline(list, network, ',');)
    std::ranges::copy_if(all, std::back_inserter(named), [&](const Nic& nic) { return nic.is_on(network); });
  return named;
}

void set_nics_of_nccl(const std::vector<Nic>& nics, bool replaces) {
  std::vector<std::string> names(nics.size());
  std::ranges::transform(nics, names.begin(), &Nic::name);
  // Without the sign, NCCL takes eth1 to mean eth10 too.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the ranks are still connecting
  if (!nics.empty()) setenv("NCCL_SOCKET_IFNAME", fmt::format("={}", fmt::join(names, ",")).c_str(), replaces ? 1 : 0);
}

/// The store's own host may know its name as a loopback address. It then takes its way to another host.
std::string address_towards_store(Rendezvous& members, const Torchrun& launch) {
  const Address own = own_address_towards(launch.store_host);
  for (const std::string& other : exchange(members, "way to the store", own.text())) {
    if (own.is_loopback() && !Address::parse(other).value_or(own).is_loopback())
      return own_address_towards(other).text();
  }
  return own.text();
}

}  // namespace

std::vector<std::string> exchange(Rendezvous& members, const std::string& key, const std::string& value) {
  members.set(fmt::format("{} {}", key, members.member()), value);
  std::vector<std::string> values(members.members());
  for (int member = 0; member < members.members(); ++member)
    values[member] = members.get(fmt::format("{} {}", key, member));
  return values;
}

std::string choose_address(Rendezvous& members) {
  const std::optional<Torchrun> launch = Torchrun::find();
  // Containers may all have one name.
  const std::string host = inspect_host().name;
  const std::vector<std::string> places =
      exchange(members, "place", fmt::format("{} {}", host, launch ? number_in("GROUP_RANK") : 0));
  if (std::ranges::count(places, places.front()) == members.members()) return kLoopback;

  std::string address = launch ? address_towards_store(members, *launch) : host;
  for (const char* variable : {kNetworksOfMpi, "GLOO_SOCKET_IFNAME"}) {
    const char* named = secure_getenv(variable);
    if (named == nullptr || *named == '\0' || (launch && variable == kNetworksOfMpi)) continue;
    if (const std::vector<Nic> nics = nics_named_in(variable); !nics.empty()) return nics.front().address.text();
    throw InputError(
        fmt::format("{} is {}, and {} has no IPv4 address there; name one of its NICs", variable, named, host));
  }
  return address;
}

void keep_nccl_to(const std::string& address) {
  std::vector<Nic> nics = list_nics();
  std::erase_if(nics, [&](const Nic& nic) { return nic.address.text() != address; });
  set_nics_of_nccl(nics, false);
}

void keep_nccl_to_networks_of_mpi() { set_nics_of_nccl(nics_named_in(kNetworksOfMpi), true); }

}  // namespace graft
