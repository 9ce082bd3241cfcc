#include "models/src/stack.hpp"

namespace graft {
namespace {

std::shared_ptr<Layer> make_rgcn(const ModelSpec& spec, const Slot& slot) {
  return std::make_shared<RgcnLayer>(slot.in, slot.out, spec.relations, spec.bases, slot.activation,
                                     reduce_of(spec, true));
}

}  // namespace

ModelType rgcn_model() {
  return stack_of("rgcn", make_rgcn, "layers of `RGCNConv`, with a weight for each relation",
                  {"aggr", "bases", "by_relation"});
}

}  // namespace graft
