#pragma once

#include <graft/core/fabric.hpp>

#include "fields.hpp"

namespace graft {

/// The key `fabric` of a cluster file with so many ranks.
Fabric read_fabric(const YamlValue& entry, int ranks);

}  // namespace graft
