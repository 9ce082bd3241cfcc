#include <graft/models/sage.hpp>

#include "models/src/stack.hpp"

namespace graft {
namespace {

std::shared_ptr<Layer> make_sage(const ModelSpec& spec, const Slot& slot) {
  const Reduce reduce = reduce_of(spec, spec.by_relation);
  if (spec.by_relation)
    return std::make_shared<RelationalSageLayer>(slot.in, slot.out, spec.relations, slot.activation, reduce);
  return std::make_shared<SageLayer>(slot.in, slot.out, slot.activation, reduce);
}

}  // namespace

ModelType sage_model() { return stack_of("sage", make_sage, "PyG's `GraphSAGE`", {"aggr", "by_relation"}); }

}  // namespace graft
