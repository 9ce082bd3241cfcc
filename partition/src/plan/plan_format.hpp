#pragma once

#include <string>
#include <string_view>

#include "core/src/cluster/collective_plan.hpp"
#include "partition/src/plan/compact_shard.hpp"

/// The binary parts of a stored plan. docs/files.md describes them.
namespace graft {

/// Version 2 adds `deferred_bytes` and `streamed_steps`. Version 3 adds offloading, and has compact shards.
/// Version 4 has one list of steps in each schedule, and is made under the defaults that Graft chooses from the
/// dataset.
inline constexpr int kPlanVersion = 4;

std::string encode_shard(CompactShard compact);
CompactShard decode_shard(std::string_view bytes, int version = kPlanVersion);

/// The bytes whose checksum plan.json has.
std::string encode_collectives(const CollectivePlan& plan);

}  // namespace graft
