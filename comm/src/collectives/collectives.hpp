#pragma once

#include <deque>
#include <filesystem>
#include <latch>
#include <memory>
#include <span>
#include <string>

#include "comm/src/transport/transport.hpp"
#include "core/src/cluster/collective_plan.hpp"

namespace graft {

/// Whether islands can use a library of this name here.
bool has_island_library(const std::string& name);

/// Collective: a plan for sums of `bytes` among all ranks, on the cluster of this file, or with none on the measured
/// one.
CollectivePlan agree_on_collectives(Transport& transport, const std::filesystem::path& cluster_file,
                                    const std::function<Cluster()>& measure, double bytes, IslandReach reach);

/// Collectives across islands. The ranks of the plan call them in the same order, from one thread. Each call only
/// starts the work, in place, and returns a latch that opens when this rank's part is done. All ranks get the same
/// bits, in every run. `counts` has an entry for every rank of the transport, and stands for consecutive blocks.
class Collectives {
 public:
  using Pending = std::shared_ptr<std::latch>;
  /// Runs its argument, on any thread, once the values are there.
  using Gate = std::function<void(Transport::Callback)>;

  /// Collective over all ranks of the transport. The members of an island name the same `library`.
  Collectives(Transport& transport, CollectivePlan plan, const std::string& library);
  Collectives(const Collectives&) = delete;
  Collectives& operator=(const Collectives&) = delete;
  ~Collectives();

  const CollectivePlan& plan() const;
  /// Whether `all_reduce` takes a GPU's memory, as where all ranks are one island of NCCL.
  bool takes_device_memory() const;

  /// It holds `owner`, of the values, until it is done, so that an error may unwind the caller meanwhile.
  Pending all_reduce(std::span<float> values, std::shared_ptr<const void> owner = nullptr, const Gate& gate = {});
  /// The same for values that all ranks wait for. A few go past the gradients that are under way.
  Pending all_reduce_urgently(std::span<float> values, std::shared_ptr<const void> owner, const Gate& gate);
  /// The same for values that can wait, within the plan's window. With `residuals`, one for each value, they go
  /// between islands as int8, and the residuals carry the rounding's error to the next call.
  Pending all_reduce_gradients(std::span<float> values, std::span<float> residuals, std::shared_ptr<const void> owner,
                               const Gate& gate);
  /// Each rank's own block gets the sum; the other blocks are overwritten.
  Pending reduce_scatter(std::span<float> values, std::span<const std::int64_t> counts);
  /// Each rank's own block goes to all.
  Pending all_gather(std::span<float> values, std::span<const std::int64_t> counts);
  Pending broadcast(std::span<float> values, int root);
  Pending all_to_all(std::span<const float> out, std::span<const std::int64_t> out_counts, std::span<float> in,
                     std::span<const std::int64_t> in_counts);

 private:
  struct Sum;

  Pending sum_over_trees(const std::shared_ptr<struct CollectivesState>& where, Sum sum);
  Pending pass_blocks(std::span<float> values, std::span<const std::int64_t> counts, bool sums);

  int reserve_tags(std::int64_t count, const Pending& done);

  std::shared_ptr<struct CollectivesState> state_;
  std::shared_ptr<CollectivesState> urgent_;  // without libraries, whose queues an urgent sum would have to join
  std::deque<std::pair<std::int64_t, std::weak_ptr<std::latch>>> recent_;  // collectives, with their counts of tags
  std::int64_t recent_tags_ = 0;
};

}  // namespace graft
