#include "registry.hpp"

#include <ATen/Context.h>

#include <map>

#include <graft/runtime/model.hpp>

namespace graft {
namespace {

std::map<std::string, ModelFactory>& factories() {
  static std::map<std::string, ModelFactory> registered;
  return registered;
}

}  // namespace

void register_model(const std::string& name, ModelFactory factory) { factories()[name] = std::move(factory); }

std::vector<std::string> model_types() {
  std::vector<std::string> names;
  for (const auto& [name, factory] : factories()) names.push_back(name);
  return names;
}

std::shared_ptr<Model> make_model(const Config& config, const DatasetInfo& info) {
  const ModelOptions& options = config.model;
  at::manual_seed(config.train.seed);
  return factories().at(options.type)(
      {info.features.width, info.classes, options.layers, options.hidden, options.dropout, options.input_dropout});
}

}  // namespace graft
