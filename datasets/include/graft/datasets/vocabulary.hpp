#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <graft/core/archive.hpp>
#include <graft/core/error.hpp>

namespace graft {

enum class Task : std::uint8_t { multiclass, multilabel, regression };
inline constexpr std::array kTaskNames{"multiclass", "multilabel", "regression"};

inline std::string name_of(Task task) { return kTaskNames[static_cast<int>(task)]; }

/// What a model's inputs and outputs mean. Weights carry it, so that they mean the same on another graph.
struct Vocabulary {
  Task task = Task::multiclass;
  std::int64_t features = 0;
  std::int64_t outputs = 0;                // classes, labels or regression targets
  std::vector<std::string> feature_names;  // empty if they have none
  std::vector<std::string> output_names;

  std::string output_name(std::int64_t output) const {
    return output_names.empty() ? std::to_string(output) : output_names[output];
  }
};

void fields(auto& archive, MaybeConst<Vocabulary> auto& self) {
  archive(self.task, self.features, self.outputs, self.feature_names, self.output_names);
}

/// Throws InputError if a name is not UTF-8.
std::string to_json(const Vocabulary& vocabulary);
Vocabulary vocabulary_from_json(const std::string& json, const Location& where);

}  // namespace graft
