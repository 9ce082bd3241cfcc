#pragma once

#include <string>
#include <vector>

namespace graft {

/// The registered names. It stands apart from registry.hpp, which needs LibTorch.
std::vector<std::string> model_types();

}  // namespace graft
