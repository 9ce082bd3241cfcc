#include "runtime/src/model/registry.hpp"

#include <ATen/Context.h>

#include <map>
#include <mutex>

#include "core/src/util/buffer.hpp"

namespace graft {
namespace {

std::map<std::string, ModelFactory>& factories() {
  static std::map<std::string, ModelFactory> registered;
  return registered;
}

}  // namespace

void register_model(const std::string& name, ModelFactory factory) { factories()[name] = std::move(factory); }

bool has_model(const std::string& name) { return factories().contains(name); }

std::vector<std::string> model_types() {
  std::vector<std::string> names;
  for (const auto& [name, factory] : factories()) names.push_back(name);
  return names;
}

const ModelFactory& factory_of(const std::string& type) { return factories().at(type); }

std::shared_ptr<Model> make_model(const ModelFactory& factory, const Config& config, const DataSchema& schema,
                                  const ModelMemoryLimit& memory_limit) {
  const ModelOptions& options = config.model;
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
  at::manual_seed(config.train.seed);
  try {
    const PoolBudget budget(memory_limit.parameter_bytes());
    std::shared_ptr<Model> model = factory(spec);
    spec.options.refuse_unread();
    return model;
  } catch (const PoolBudget::Exceeded& exceeded) {
    throw memory_limit.refusal(exceeded.bytes);
  }
}

}  // namespace graft
