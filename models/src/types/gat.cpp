#include <graft/models/gat.hpp>

#include "models/src/stack.hpp"

namespace graft {
namespace {

std::shared_ptr<Layer> make_gat(const ModelSpec& spec, const Slot& slot) {
  const GatOptions options{spec.heads, !slot.gives_scores, spec.dropout};
  if (spec.by_relation)
    return std::make_shared<RelationalGatLayer>(slot.in, head_width(spec, slot), spec.relations, options,
                                                slot.activation);
  return std::make_shared<GatLayer>(slot.in, head_width(spec, slot), options, slot.activation);
}

}  // namespace

ModelType gat_model() { return stack_of("gat", make_gat, "PyG's `GAT`", {"heads", "by_relation"}); }

}  // namespace graft
