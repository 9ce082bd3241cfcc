#pragma once

#include <string>
#include <vector>

#include "comm/src/planes/plane.hpp"
#include "comm/src/transport/transport.hpp"

namespace graft {

struct PlaneOptions {
  std::vector<std::string> names;      // of the planes
  std::vector<std::string> addresses;  // this rank's, on each
  std::vector<std::string> hosts;      // by rank
  double timeout_seconds = kDefaultTimeoutSeconds;
  PlaneFactory factory;  // none: the one that was registered
};

}  // namespace graft
