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
  bool is_loopback() const { return is_in({0x7F000000, 8}); }
  /// Whether the internet routes to it.
  bool is_public() const;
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

/// The one from which this host would reach a host of that name or address. It sends nothing. Throws InputError if
/// there is no way there.
Address own_address_towards(const std::string& host);

/// This host's address on the NIC of this name, or in this subnet. Throws InputError if it has none.
std::string address_on(const std::string& plane);

}  // namespace graft
