#include "runtime/src/model/registry.hpp"

#include <ATen/Context.h>

#include <map>
#include <mutex>

#include <graft/runtime/model.hpp>

#include "comm/src/failure/process_role.hpp"
#include "core/src/util/buffer.hpp"
#include "runtime/src/model/decoders.hpp"

namespace graft {
namespace {

std::map<std::string, ModelFactory>& factories() {
  static std::map<std::string, ModelFactory> registered;
  return registered;
}

std::vector<TypeColumns> type_columns_of(const GraphTypes& types) {
  std::vector<TypeColumns> columns;
  for (std::int64_t first = 0; const VertexType& type : types.vertices) {
    if (types.have_own_columns) columns.push_back({type.name, first, type.features});
    first += type.features + 1;
  }
  return columns;
}

}  // namespace

void register_model(const std::string& name, ModelFactory factory) { factories()[name] = std::move(factory); }

bool has_model(const std::string& name) { return factories().contains(name); }

std::vector<std::string> model_types() {
  std::vector<std::string> names;
  for (const auto& [name, factory] : factories()) names.push_back(name);
  return names;
}

void ModelMaker::adopt(const GivenModel& given, const DatasetInfo& info) {
  if (given) factory = [&given, &info](const ModelSpec&) { return given.make(info); };
}

std::shared_ptr<Model> ModelMaker::operator()(const DataSchema& schema) const {
  const ModelSpec spec{.features = schema.features + schema.learned_width,
                       .classes = schema.outputs,
                       .layers = options.layers,
                       .hidden = options.hidden,
                       .dropout = options.dropout,
                       .input_dropout = options.input_dropout,
                       .heads = options.heads,
                       .norm = options.norm,
                       .residual = options.residual,
                       .options = Options(options.options),
                       .edge_features = schema.edge_features,
                       .linear_residual = options.linear_residual,
                       .pre_layers = options.pre_layers,
                       .post_layers = options.post_layers,
                       .jk = options.jk,
                       .aggr = options.aggr,
                       .hops = options.hops,
                       .alpha = options.alpha,
                       .theta = options.theta,
                       .embedding = schema.learned_width,
                       .relations = schema.types.relation_count(),
                       .bases = options.bases,
                       .by_relation = options.by_relation == Toggle::on ||
                                      (options.by_relation == Toggle::automatic && !schema.types.relations.empty()),
                       .type_columns = type_columns_of(schema.types)};

  static std::mutex generator;  // ranks that are threads share LibTorch's
  const std::scoped_lock lock(generator);
  if (options.type != kGivenModel) at::manual_seed(seed);
  try {
    const PoolBudget budget(memory_limit.parameter_bytes());
    std::shared_ptr<Model> model = (factory ? factory : factories().at(options.type))(spec);
    if (schema.is_link()) add_decoder(*model, decoder, spec);
    spec.options.refuse_unread();
    // The budget sees tensors only where they come from the pool, which they do not in a guest.
    double bytes = 0;
    for (const at::Tensor& parameter : model->parameters()) bytes += static_cast<double>(parameter.nbytes());
    if (!owns_process() && bytes > memory_limit.parameter_bytes()) throw memory_limit.refusal(bytes);
    return model;
  } catch (const PoolBudget::Exceeded& exceeded) {
    throw memory_limit.refusal(exceeded.bytes);
  }
}

}  // namespace graft
