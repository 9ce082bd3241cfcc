#include "models/src/model_type.hpp"
#include "models/src/propagated_mlp.hpp"

namespace graft {

ModelType mlp_model() {
  return {"mlp", [](const ModelSpec& spec) { return std::make_shared<PropagatedMlp>(spec, 0); },
          builtin_info("PyG's `MLP`, which ignores the edges and so shows whether they help", {"norm"})};
}

}  // namespace graft
