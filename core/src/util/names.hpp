#pragma once

#include <cstddef>
#include <string>

namespace graft {

/// An enumeration whose values have names, which its overload of `names_of` lists in their order.
template <class T>
concept Named = requires(T value) { names_of(value); };

template <Named T>
std::string name_of(T value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

}  // namespace graft
