#include "models/src/model_type.hpp"
#include "models/src/propagated_mlp.hpp"

namespace graft {

ModelType appnp_model() {
  return {"appnp", [](const ModelSpec& spec) { return std::make_shared<PropagatedMlp>(spec, spec.hops); },
          builtin_info("an `MLP`, and then `APPNP`", {"norm", "hops", "alpha"})};
}

}  // namespace graft
