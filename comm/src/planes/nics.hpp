#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graft {

/// An IPv4 address, and how many of its bits name its network.
struct Address {
  std::uint32_t value = 0;
  int bits = 32;

  /// As in 10.1.0.7/16, or without the slash and the bits.
  static std::optional<Address> parse(std::string_view text);

  bool is_in(const Address& network) const { return std::uint64_t{value ^ network.value} >> (32 - network.bits) == 0; }
  std::string text() const;
  /// As in 10.1.0.0/16.
  std::string network_text() const;
};

struct Nic {
  std::string name;
  Address address;

  /// Whether `network` is its name, or a subnet that it lies in.
  bool is_on(const std::string& network) const;
};

/// This host's, once for each IPv4 address.
std::vector<Nic> list_nics();

/// This host's address on the NIC of this name, or in this subnet. Throws InputError if it has none.
std::string address_on(const std::string& plane);

}  // namespace graft
