#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include <graft/core/model_options.hpp>

#include <set>
#include "core/src/config/toggle.hpp"
#include "core/src/util/names.hpp"

namespace graft {

constexpr auto names_of(Norm /*any*/) { return std::array{"none", "batch", "layer"}; }
constexpr auto names_of(SageAggregation /*any*/) { return std::array{"mean", "max", "sum"}; }
constexpr auto names_of(JumpingKnowledge /*any*/) { return std::array{"none", "last", "cat", "max"}; }

/// The `type` of a model that the calling program has made itself, such as a torch.nn.Module. No other key describes
/// it.
inline constexpr const char* kGivenModel = "given";

struct ModelOptions : ModelSettings {
  std::string type = "gcn";
  std::int64_t outputs = 0;
  std::int64_t embedding = 0;

  Toggle by_relation = Toggle::automatic;
  std::filesystem::path init_from;
  /// The notes of the weights that a given model holds, as Graft left them. No key names them, and only rank 0 has
  /// them.
  std::string given_notes;
  std::map<std::string, std::string> options;  // a registered model's own
};

/// The registered models, by name.
using ModelInfos = std::map<std::string, ModelInfo>;

/// Whether the model reads a key under `model` that some models have no use for.
inline bool reads_key(const ModelInfo& model, const std::string& key) {
  return !model.keys || std::ranges::count(*model.keys, key) > 0;
}

/// The keys that some of the `models` list.
inline std::set<std::string> keys_listed_by(const ModelInfos& models) {
  std::set<std::string> keys;
  for (const auto& [name, model] : models) {
    if (model.keys) keys.insert(model.keys->begin(), model.keys->end());
  }
  return keys;
}

}  // namespace graft
