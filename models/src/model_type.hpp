#pragma once

#include <graft/runtime/model.hpp>
#include <string>
#include <vector>

namespace graft {

/// A built-in value of model.type.
struct ModelType {
  std::string name;
  ModelFactory make;
  ModelInfo info;
};

/// What most built-in models tell: they read these `keys` and no features of edges, and take Graft's choices.
inline ModelInfo builtin_info(std::string help, std::vector<std::string> keys) {
  return {.help = std::move(help), .keys = std::move(keys), .reads_edge_features = false, .takes_choices = true};
}

/// NAME_model() of each types/NAME.cpp that the module's CMakeLists.txt lists.
std::vector<ModelType> builtin_models();

}  // namespace graft
