#pragma once

#include <algorithm>
#include <initializer_list>
#include <set>
#include <string>
#include <vector>

#include "core/src/config/choice.hpp"
#include "datasets/src/data/times.hpp"

namespace graft {

/// What the reading of a dataset has done with the user's keys, and what it has decided without them.
struct ReadingLog {
  std::set<std::string> used_keys;
  std::vector<Choice> choices;
  TimeForms time_forms;

  /// Marks keys under `dataset` as consumed. One that is set, and that no reader marks, is reported or refused.
  void use(std::initializer_list<std::string> keys) {
    for (const std::string& key : keys) used_keys.insert("dataset." + key);
  }
  void choose(Choice choice) {
    const auto is_same = [&](const Choice& other) { return other.key == choice.key && other.effect == choice.effect; };
    if (std::ranges::none_of(choices, is_same)) choices.push_back(std::move(choice));
  }
};

}  // namespace graft
