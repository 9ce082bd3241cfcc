#include <graft/models/gin.hpp>

#include "models/src/stack.hpp"

namespace graft {
namespace {

std::shared_ptr<Layer> make_gin(const ModelSpec& spec, const Slot& slot) {
  return std::make_shared<GinLayer>(slot.in, slot.out, spec.norm, slot.activation);
}

}  // namespace

ModelType gin_model() { return stack_of("gin", make_gin, "PyG's `GIN`", {}); }

}  // namespace graft
