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

ModelInfos& infos() {
  static ModelInfos registered;
  return registered;
}

std::vector<TypeColumns> type_columns_of(const GraphTypes& types) {
  const std::vector<std::int64_t> firsts = types.first_columns();
  std::vector<TypeColumns> columns;
  for (std::size_t type = 0; types.have_own_columns && type < types.vertices.size(); ++type)
    columns.push_back({types.vertices[type].name, firsts[type], types.vertices[type].features});
  return columns;
}

}  // namespace

void register_model(const std::string& name, ModelFactory factory, ModelInfo info) {
  factories()[name] = std::move(factory);
  infos()[name] = std::move(info);
}

const ModelInfos& registered_models() { return infos(); }

ModelInfo info_of(const ModelOptions& model) { return has_model(model.type) ? infos().at(model.type) : ModelInfo(); }

std::int64_t output_width(const ModelOptions& model) {
  if (model.outputs > 0) return model.outputs;
  return info_of(model).needs_learned_rows && model.embedding > 0 ? model.embedding : model.hidden;
}

std::int64_t learned_width(const ModelOptions& model) {
  return info_of(model).needs_learned_rows && model.embedding == 0 ? output_width(model) : model.embedding;
}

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
  ModelSpec spec{options};
  spec.features = schema.features + schema.times.features() + schema.learned_width;
  spec.time_features = schema.times.features();
  spec.embedding = schema.learned_width;
  spec.edge_features = schema.edge_features;
  spec.classes = schema.model_outputs();
  spec.pair_outputs = schema.labels_pairs ? schema.outputs : 0;
  spec.relations = schema.types.relation_count();
  spec.by_relation = options.by_relation == Toggle::on ||
                     (options.by_relation == Toggle::automatic && !schema.types.relations.empty());
  spec.type_columns = type_columns_of(schema.types);
  spec.options = Options(options.options);

  static std::mutex generator;  // ranks that are threads share LibTorch's
  const std::scoped_lock lock(generator);
  if (options.type != kGivenModel) at::manual_seed(seed);
  try {
    const PoolBudget budget(memory_limit.parameter_bytes());
    std::shared_ptr<Model> model = (factory ? factory : factories().at(options.type))(spec);
    if (schema.decodes_pairs()) add_decoder(*model, decoder, spec);
    if (schema.labels_pairs && options.type != kGivenModel) add_decoder_of_labels(*model, spec);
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
