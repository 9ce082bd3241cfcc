#pragma once

#include "core/src/cluster/fabric.hpp"
#include "core/src/io/yaml_fields.hpp"

namespace graft {

/// The key `fabric` of a cluster file with so many ranks.
Fabric read_fabric(const YamlValue& entry, int ranks);

}  // namespace graft
