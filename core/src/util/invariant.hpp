#pragma once

#include <source_location>
#include <stdexcept>
#include <string>

namespace graft {

/// Asserts what Graft's own code must make true, in every build type. A failure is a fault of Graft, never of its
/// input.
inline void assert_invariant(bool holds, const char* what,
                             std::source_location where = std::source_location::current()) {
  if (holds) return;
  throw std::logic_error(std::string("a fault in Graft, at ") + where.file_name() + ":" + std::to_string(where.line()) +
                         ": it is not true that " + what);
}

/// The value of an optional that must have one.
auto& present(auto& optional, std::source_location where = std::source_location::current()) {
  assert_invariant(optional.has_value(), "a value is there when it is needed", where);
  return *optional;  // NOLINT(bugprone-unchecked-optional-access): checked above
}

}  // namespace graft
