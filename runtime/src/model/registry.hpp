#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/src/config/config.hpp"
#include "datasets/src/data/data_schema.hpp"
#include "runtime/src/model/model_memory_limit.hpp"

namespace graft {

// As in <graft/runtime/model.hpp>, which needs LibTorch.
class Model;
struct ModelSpec;

/// The registered names.
std::vector<std::string> model_types();

/// Makes the configured model for data of any schema, with initial weights that depend on the seed alone.
struct ModelMaker {
  ModelOptions options;
  std::int64_t seed = 0;
  ModelMemoryLimit memory_limit;
  std::function<std::shared_ptr<Model>(const ModelSpec&)> factory;  // empty: the one that `options` name

  /// Throws InputError for options that the model does not take, and before it passes the memory limit.
  std::shared_ptr<Model> operator()(const DataSchema& schema) const;
};

}  // namespace graft
