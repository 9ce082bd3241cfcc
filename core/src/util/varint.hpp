#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

/// Integers as the differences between neighbours, each in zigzag form and then in LEB128. The edges of a graph whose
/// vertices are ordered by community take one or two bytes each.
namespace graft {

template <class Integer>
void append_differences(std::span<const Integer> values, std::string& bytes) {
  constexpr std::size_t kLongest = 10;
  std::array<char, 4096> piece;  // NOLINT(cppcoreguidelines-pro-type-member-init): written before it is read
  char* next = piece.data();
  std::uint64_t previous = 0;
  for (const Integer integer : values) {
    const auto value = static_cast<std::uint64_t>(static_cast<std::int64_t>(integer));
    std::uint64_t code = ((value - previous) << 1U) ^ (0 - ((value - previous) >> 63U));
    previous = value;
    for (; code >= 0x4000U; code >>= 7U) *next++ = static_cast<char>(code | 0x80U);
    // Whether one byte is left or two cannot be predicted, and so takes no branch.
    const unsigned more = code >= 0x80U ? 1 : 0;
    next[0] = static_cast<char>(code | (more << 7U));
    next[1] = static_cast<char>(code >> 7U);
    next += 1 + more;
    if (next + kLongest < piece.data() + piece.size()) continue;
    bytes.append(piece.data(), next);
    next = piece.data();
  }
  bytes.append(piece.data(), next);
}

/// Takes what it reads off the front of `bytes`.
template <class Integer>
void take_differences(std::string_view& bytes, std::span<Integer> values) {
  std::size_t at = 0;
  std::uint64_t value = 0;
  for (Integer& integer : values) {
    std::uint64_t code = 0;
    for (unsigned shift = 0, byte = 0x80U; byte >= 0x80U; shift += 7) {
      if (at == bytes.size() || shift >= 64) throw std::runtime_error("a serialized value ends early");
      byte = static_cast<unsigned char>(bytes[at++]);
      code |= std::uint64_t{byte & 0x7FU} << shift;
    }
    value += (code >> 1U) ^ (0 - (code & 1U));
    integer = static_cast<Integer>(value);
  }
  bytes.remove_prefix(at);
}

}  // namespace graft
