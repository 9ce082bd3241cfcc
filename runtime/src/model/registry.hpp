#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/src/config/config.hpp"
#include "datasets/src/data/dataset.hpp"
#include "runtime/src/model/model_memory_limit.hpp"

namespace graft {

// As in <graft/runtime/model.hpp>, which needs LibTorch.
class Model;
struct ModelSpec;

/// The registered names.
std::vector<std::string> model_types();
const ModelInfos& registered_models();
/// That of a model which is not registered says nothing.
ModelInfo info_of(const ModelOptions& model);

/// The width of a link model's embeddings.
std::int64_t output_width(const ModelOptions& model);
/// The width of each vertex's learned row.
std::int64_t learned_width(const ModelOptions& model);

/// A model that the calling program has made itself, with sizes and weights of its own.
struct GivenModel {
  /// On rank 0, once the dataset is read: the width of its scores. Throws InputError if it cannot run on the dataset.
  std::function<std::int64_t(const Dataset&)> examine;
  /// On every rank, for each plan. It may throw InputError, and so may the passes that are traced.
  std::function<std::shared_ptr<Model>(const DatasetInfo&)> make;
  /// On rank 0: a text that differs for another model.
  std::function<std::string()> identity;

  explicit operator bool() const { return static_cast<bool>(make); }
};

/// Makes the configured model for data of any schema, with initial weights that depend on the seed alone.
struct ModelMaker {
  ModelOptions options;
  std::string decoder = kDotDecoder;  // of a link task
  std::int64_t seed = 0;
  ModelMemoryLimit memory_limit;
  std::function<std::shared_ptr<Model>(const ModelSpec&)> factory;  // empty: the one that `options` name

  /// Has it give `given`'s model from now on, if there is one. Both arguments must outlive it.
  void adopt(const GivenModel& given, const DatasetInfo& info);

  /// Throws InputError for options that the model does not take, and before it passes the memory limit.
  std::shared_ptr<Model> operator()(const DataSchema& schema) const;
};

}  // namespace graft
