#include "runtime/src/model/registry.hpp"

#include <ATen/Context.h>

#include <map>
#include <mutex>
#include <ranges>

#include <graft/runtime/model.hpp>

#include "core/src/util/buffer.hpp"
#include "runtime/src/model/layer_access.hpp"

namespace graft {
namespace {

std::map<std::string, ModelFactory>& factories() {
  static std::map<std::string, ModelFactory> registered;
  return registered;
}

/// One that is registered twice goes by its first path.
void name_dropouts(const Model& model) {
  const auto modules = model.named_modules("", false);
  for (const auto& named : std::views::reverse(modules.items())) {
    if (auto* dropout = dynamic_cast<Dropout*>(named.value().get())) DropoutAccess::set_path(*dropout, named.key());
  }
}

}  // namespace

void register_model(const std::string& name, ModelFactory factory) { factories()[name] = std::move(factory); }

bool has_model(const std::string& name) { return factories().contains(name); }

std::vector<std::string> model_types() {
  std::vector<std::string> names;
  for (const auto& [name, factory] : factories()) names.push_back(name);
  return names;
}

std::shared_ptr<Model> ModelMaker::operator()(const DataSchema& schema) const {
  const ModelSpec spec{.features = schema.features,
                       .classes = schema.outputs,
                       .layers = options.layers,
                       .hidden = options.hidden,
                       .dropout = options.dropout,
                       .input_dropout = options.input_dropout,
                       .heads = options.heads,
                       .norm = options.norm,
                       .residual = options.residual,
                       .options = Options(options.options)};

  static std::mutex generator;  // ranks that are threads share LibTorch's
  const std::scoped_lock lock(generator);
  at::manual_seed(seed);
  try {
    const PoolBudget budget(memory_limit.parameter_bytes());
    std::shared_ptr<Model> model = (factory ? factory : factories().at(options.type))(spec);
    spec.options.refuse_unread();
    name_dropouts(*model);
    return model;
  } catch (const PoolBudget::Exceeded& exceeded) {
    throw memory_limit.refusal(exceeded.bytes);
  }
}

}  // namespace graft
