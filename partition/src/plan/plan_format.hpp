#pragma once

#include <string>
#include <string_view>

#include "core/src/cluster/collective_plan.hpp"
#include "partition/src/plan/shard.hpp"

/// The binary parts of a stored plan. docs/files.md describes them.
namespace graft {

std::string encode_shard(Shard shard);
Shard decode_shard(std::string_view bytes);

/// The bytes whose checksum plan.json has.
std::string encode_collectives(const CollectivePlan& plan);

}  // namespace graft
