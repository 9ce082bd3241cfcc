#include <graft/models/builtin.hpp>

#include <graft/models/gcn.hpp>
#include <graft/models/gin.hpp>
#include <graft/models/sage.hpp>

#include "models/src/decoupled.hpp"
#include "models/src/gatv2.hpp"
#include "models/src/stack.hpp"

namespace graft {
namespace {

std::shared_ptr<Layer> make_gcn(const ModelSpec& /*spec*/, const Slot& slot) {
  return std::make_shared<GcnLayer>(slot.in, slot.out, slot.activation);
}

Reduce reduce_of(const ModelSpec& spec, bool by_relation) {
  constexpr std::array kReductions{Reduce::mean, Reduce::max, Reduce::sum};  // by SageAggregation
  if (by_relation && spec.aggr == SageAggregation::max)
    throw InputError(
        "model.aggr is max, and each relation's neighbours are reduced with mean or sum; choose one of those");
  return kReductions.at(static_cast<int>(spec.aggr));
}

std::shared_ptr<Layer> make_sage(const ModelSpec& spec, const Slot& slot) {
  const Reduce reduce = reduce_of(spec, spec.by_relation);
  if (spec.by_relation)
    return std::make_shared<RelationalSageLayer>(slot.in, slot.out, spec.relations, slot.activation, reduce);
  return std::make_shared<SageLayer>(slot.in, slot.out, slot.activation, reduce);
}

std::shared_ptr<Layer> make_rgcn(const ModelSpec& spec, const Slot& slot) {
  return std::make_shared<RgcnLayer>(slot.in, slot.out, spec.relations, spec.bases, slot.activation,
                                     reduce_of(spec, true));
}

std::int64_t head_width(const ModelSpec& spec, const Slot& slot) {
  if (slot.gives_scores) return slot.out;
  if (slot.out % spec.heads == 0) return slot.out / spec.heads;
  throw InputError("model.hidden is " + std::to_string(slot.out) + ", which " + std::to_string(spec.heads) +
                   " heads cannot share equally; make it a multiple of model.heads");
}

std::shared_ptr<Layer> make_gat(const ModelSpec& spec, const Slot& slot) {
  const GatOptions options{spec.heads, !slot.gives_scores, spec.dropout};
  if (spec.by_relation)
    return std::make_shared<RelationalGatLayer>(slot.in, head_width(spec, slot), spec.relations, options,
                                                slot.activation);
  return std::make_shared<GatLayer>(slot.in, head_width(spec, slot), options, slot.activation);
}

std::shared_ptr<Layer> make_gatv2(const ModelSpec& spec, const Slot& slot) {
  return std::make_shared<Gatv2Layer>(slot.in, head_width(spec, slot), spec.edge_features,
                                      GatOptions{spec.heads, !slot.gives_scores, spec.dropout}, slot.activation);
}

std::shared_ptr<Layer> make_gin(const ModelSpec& spec, const Slot& slot) {
  return std::make_shared<GinLayer>(slot.in, slot.out, spec.norm, slot.activation);
}

void register_builtin(const std::string& name, const ModelFactory& make) {
  if (!has_model(name)) register_model(name, make);
}

void register_stack(const std::string& name, LayerFactory make_layer) {
  register_builtin(name, [=](const ModelSpec& spec) { return std::make_shared<Stack>(spec, make_layer); });
}

}  // namespace

void register_builtin_models() {
  register_stack("gcn", make_gcn);
  register_stack("sage", make_sage);
  register_stack("gat", make_gat);
  register_stack("gatv2", make_gatv2);
  register_stack("gin", make_gin);
  register_stack("rgcn", make_rgcn);
  register_builtin("mlp", [](const ModelSpec& spec) { return std::make_shared<PropagatedMlp>(spec, 0); });
  register_builtin("appnp", [](const ModelSpec& spec) { return std::make_shared<PropagatedMlp>(spec, spec.hops); });
  register_builtin("lightgcn", [](const ModelSpec& spec) { return std::make_shared<LightGcn>(spec); });
  register_builtin("gcnii", [](const ModelSpec& spec) { return std::make_shared<Gcnii>(spec); });
}

}  // namespace graft
