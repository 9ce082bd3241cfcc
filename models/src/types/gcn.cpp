#include <graft/models/gcn.hpp>

#include "models/src/stack.hpp"

namespace graft {
namespace {

std::shared_ptr<Layer> make_gcn(const ModelSpec& /*spec*/, const Slot& slot) {
  return std::make_shared<GcnLayer>(slot.in, slot.out, slot.activation);
}

}  // namespace

ModelType gcn_model() { return stack_of("gcn", make_gcn, "PyG's `GCN`", {}); }

}  // namespace graft
