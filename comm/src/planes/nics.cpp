#include "comm/src/planes/nics.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <system_error>

#include <graft/core/error.hpp>

#include "core/src/util/text.hpp"

namespace graft {

std::optional<Address> Address::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::int64_t bits = slash == std::string::npos ? 32 : parse_integer(text.substr(slash + 1)).value_or(-1);
  in_addr address{};
  if (bits < 0 || bits > 32 || inet_pton(AF_INET, std::string(text.substr(0, slash)).c_str(), &address) != 1) return {};
  return Address{ntohl(address.s_addr), static_cast<int>(bits)};
}

bool Address::is_public() const {
  // IANA's special purposes: private, shared, link-local and loopback addresses, and those for examples and tests.
  constexpr std::array kNotRouted{"0.0.0.0/8",      "10.0.0.0/8",    "100.64.0.0/10",   "127.0.0.0/8",
                                  "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",    "192.0.2.0/24",
                                  "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24",
                                  "224.0.0.0/3"};
  return std::ranges::none_of(kNotRouted,
                              [&](const char* network) { return is_in(parse(network).value_or(Address())); });
}

std::string Address::text() const {
  const in_addr address{htonl(value)};
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &address, text.data(), text.size());
}

std::string Address::network_text() const {
  const auto first = static_cast<std::uint32_t>(std::uint64_t{value} >> (32 - bits) << (32 - bits));
  return fmt::format("{}/{}", Address{first}.text(), bits);
}

bool Nic::is_on(const std::string& network) const {
  const std::optional<Address> subnet = Address::parse(network);
  return subnet ? address.is_in(*subnet) : name == network;
}

std::vector<Nic> list_nics() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw std::system_error(errno, std::generic_category(), "cannot list the NICs");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  const auto value_of = [](const sockaddr* any) {
    return ntohl(reinterpret_cast<const sockaddr_in*>(any)->sin_addr.s_addr);
  };
  std::vector<Nic> nics;
  for (const ifaddrs* nic = first; nic != nullptr; nic = nic->ifa_next) {
    if (nic->ifa_addr == nullptr || nic->ifa_addr->sa_family != AF_INET) continue;
    nics.push_back({nic->ifa_name, {value_of(nic->ifa_addr), std::popcount(value_of(nic->ifa_netmask))}});
  }
  return nics;
}

Address own_address_towards(const std::string& host) {
  const addrinfo wanted{.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  sockaddr_in own{};
  socklen_t size = sizeof own;
  bool has_route = getaddrinfo(host.c_str(), "9", &wanted, &found) == 0;
  if (has_route) {
    const int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    has_route = connect(probe, found->ai_addr, found->ai_addrlen) == 0 &&
                getsockname(probe, reinterpret_cast<sockaddr*>(&own), &size) == 0;
    close(probe);
    freeaddrinfo(found);
  }
  if (!has_route)
    throw InputError(
        fmt::format("this host has no IPv4 route to {}; give the job an address that all hosts reach", quote(host)));
  return {ntohl(own.sin_addr.s_addr)};
}

std::string address_on(const std::string& plane) {
  if (plane.find('/') != std::string::npos && !Address::parse(plane))
    throw InputError(
        fmt::format("comm.planes has {}; expected a NIC's name, or a subnet such as 10.1.0.0/16", quote(plane)));
  std::vector<std::string> others;
  for (const Nic& nic : list_nics()) {
    if (nic.is_on(plane)) return nic.address.text();
    others.push_back(fmt::format("{} ({})", nic.name, nic.address.text()));
  }
  throw InputError(fmt::format("comm.planes has {}, and this host has no IPv4 address there; it has {}", quote(plane),
                               fmt::join(others, ", ")));
}

}  // namespace graft
