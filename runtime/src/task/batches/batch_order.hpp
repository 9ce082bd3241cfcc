#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>

#include "core/src/graph/csr.hpp"
#include "core/src/util/permutation.hpp"
#include "partition/src/plan/workload.hpp"

namespace graft {

/// Deals numbered items out to the updates, in another order in each round through all batches. An item's batch depends
/// on the key, the round and its number alone.
class BatchOrder {
 public:
  /// The rank has the items with the `own` numbers, which must outlive it, of `count` in all. `batch_at` gives the
  /// batch of a place in the order.
  BatchOrder(std::span<const std::int64_t> own, std::int64_t count, std::int64_t batches, std::uint64_t key,
             std::function<std::int64_t(std::int64_t place)> batch_at)
      : own_(own), count_(count), batches_(batches), key_(key), batch_at_(std::move(batch_at)) {}
  /// The items are the labels.
  BatchOrder(std::span<const std::int64_t> own, const Batching& batching, std::uint64_t key)
      : BatchOrder(own, batching.labels, batching.batches(), key,
                   [size = batching.size](std::int64_t place) { return place / size; }) {}

  /// Positions among the own items, in rising order. They are valid until the next call.
  std::span<const Index> operator()(std::int64_t update) {
    if (const std::int64_t round = batches_ == 1 ? 0 : (update - 1) / batches_; round != round_) shuffle(round);
    return items_of_batch_[static_cast<Index>((update - 1) % batches_)];
  }

 private:
  void shuffle(std::int64_t round) {
    const Permutation order(count_, mix(key_, round));
    std::vector<Index> batches(own_.size());
    for (std::size_t at = 0; batches_ > 1 && at < batches.size(); ++at)
      batches[at] = static_cast<Index>(batch_at_(order(own_[at])));
    items_of_batch_ = build_csr(static_cast<Index>(batches_), [&](const auto& emit) {
      for (Index at = 0; const Index batch : batches) emit(batch, at++);
    });
    round_ = round;
  }

  std::span<const std::int64_t> own_;
  std::int64_t count_;
  std::int64_t batches_;
  std::uint64_t key_;
  std::function<std::int64_t(std::int64_t)> batch_at_;
  std::int64_t round_ = -1;
  Csr items_of_batch_;
};

}  // namespace graft
