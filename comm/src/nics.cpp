#include <arpa/inet.h>
#include <ifaddrs.h>
#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <array>

#include <graft/comm/planes.hpp>
#include <graft/core/error.hpp>
#include <graft/core/text.hpp>

namespace graft {
namespace {

bool is_in_subnet(in_addr address, const std::string& subnet) {
  const std::size_t slash = subnet.find('/');
  if (slash == std::string::npos) return false;
  const std::int64_t bits = parse_integer(subnet.substr(slash + 1)).value_or(-1);
  in_addr first{};
  if (bits < 0 || bits > 32 || inet_pton(AF_INET, subnet.substr(0, slash).c_str(), &first) != 1)
    throw InputError(
        fmt::format("comm.planes has {}; expected a NIC's name, or a subnet such as 10.1.0.0/16", quote(subnet)));
  return std::uint64_t{ntohl(address.s_addr ^ first.s_addr)} >> (32 - bits) == 0;
}

}  // namespace

std::string address_on(const std::string& plane) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw std::system_error(errno, std::generic_category(), "cannot list the NICs");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  std::vector<std::string> others;
  for (const ifaddrs* nic = first; nic != nullptr; nic = nic->ifa_next) {
    if (nic->ifa_addr == nullptr || nic->ifa_addr->sa_family != AF_INET) continue;
    const in_addr address = reinterpret_cast<const sockaddr_in*>(nic->ifa_addr)->sin_addr;
    std::array<char, INET_ADDRSTRLEN> text{};
    inet_ntop(AF_INET, &address, text.data(), text.size());
    if (plane == nic->ifa_name || is_in_subnet(address, plane)) return text.data();
    others.push_back(fmt::format("{} ({})", nic->ifa_name, text.data()));
  }
  throw InputError(fmt::format("comm.planes has {}, and this host has no IPv4 address there; it has {}", quote(plane),
                               fmt::join(others, ", ")));
}

}  // namespace graft
