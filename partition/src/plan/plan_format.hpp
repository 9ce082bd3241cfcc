#pragma once

#include <string>
#include <string_view>

#include "core/src/cluster/collective_plan.hpp"
#include "partition/src/plan/compact_shard.hpp"

/// The binary parts of a stored plan. docs/files.md describes them.
namespace graft {

/// Version 2 adds `deferred_bytes` and `streamed_steps`. Version 3 adds offloading, and has compact shards.
inline constexpr int kPlanVersion = 3;

std::string encode_shard(CompactShard compact);
CompactShard decode_shard(std::string_view bytes, int version = kPlanVersion);

/// The bytes whose checksum plan.json has.
std::string encode_collectives(const CollectivePlan& plan);

}  // namespace graft
