#include "runtime/src/model/model_memory_limit.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

namespace graft {
namespace {

/// The model's own, the exported values, and their message to the other ranks.
constexpr double kCopiesInSetUp = 3;

}  // namespace

double ModelMemoryLimit::parameter_bytes() const { return (memory_bytes - kProcessBytes) / kCopiesInSetUp; }

InputError ModelMemoryLimit::refusal(double bytes) const {
  const double needed = kProcessBytes + (kCopiesInSetUp * bytes);
  return InputError(fmt::format(
      "the job does not fit in memory: it is at least {:.0f} MiB short; {} has {:.0f} MiB, and needs {:.0f} or more to "
      "build the model's parameters. Lower model.hidden or model.layers, or add memory",
      std::ceil((needed - memory_bytes) / kMebibyte), owner, memory_bytes / kMebibyte, needed / kMebibyte));
}

ModelMemoryLimit memory_limit_in(const Cluster& cluster, const PlanOptions& options) {
  const auto [least, most] = std::ranges::minmax_element(cluster.ranks, {}, &RankSpec::memory_bytes);
  const auto rank = options.drop_ranks ? most : least;
  return {rank->memory_bytes, fmt::format("rank {}", rank - cluster.ranks.begin())};
}

ModelMemoryLimit within_host(const ModelMemoryLimit& memory_limit, std::span<const Host> hosts, int rank) {
  const double free_bytes = hosts.empty() ? kUnlimited : fair_memory(hosts, rank) + kProcessBytes;
  return free_bytes < memory_limit.memory_bytes ? ModelMemoryLimit{free_bytes, "this process on " + hosts[rank].name}
                                                : memory_limit;
}

}  // namespace graft
