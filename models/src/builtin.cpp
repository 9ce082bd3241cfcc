#include <graft/models/builtin.hpp>

#include "models/src/model_type.hpp"

namespace graft {

void register_builtin_models() {
  for (ModelType& type : builtin_models()) {
    if (!has_model(type.name)) register_model(type.name, std::move(type.make), std::move(type.info));
  }
}

}  // namespace graft
