#pragma once

#include <string>

#include "core/src/util/archive.hpp"

namespace graft {

/// What Graft has decided where the user set no key. A run prints it, and its config.yaml and weights record it.
struct Choice {
  std::string key;     // that changes it
  std::string value;   // as YAML; empty if no value of the key stands for it
  std::string effect;  // for a person; empty if it goes without saying

  std::string assignment() const { return key + "=" + value; }
  std::string text() const { return effect + " (" + (value.empty() ? key : assignment()) + ")"; }
};

void fields(auto& archive, MaybeConst<Choice> auto& self) { archive(self.key, self.value, self.effect); }

}  // namespace graft
