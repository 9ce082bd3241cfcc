#pragma once

#include <span>
#include <vector>

#include "core/src/graph/csr.hpp"
#include "partition/src/plan/workload.hpp"

namespace graft {

/// For Batching::sizes, where a batch must not mix moments. `labels` has the number of each moment's.
std::vector<std::int64_t> batches_within_moments(std::span<const std::int64_t> labels, std::int64_t size);

/// Deals the training labels out to the updates so that each update has few moments. In each round through all
/// batches, the moments follow each other in a new order, and so do the labels of each. As in a BatchOrder, a label's
/// batch depends on the key, the round and its number alone.
class MomentOrder {
 public:
  /// The labels are numbered moment by moment, and the rank has the `own` numbers. Those and the `batching` must
  /// outlive it.
  MomentOrder(std::span<const std::int64_t> own, std::span<const std::int64_t> labels, const Batching& batching,
              std::uint64_t key);

  /// Both are valid until the next call.
  struct Drawn {
    std::span<const Index> own;      // positions among the own labels
    std::span<const Index> moments;  // of all ranks' labels, in rising order
  };
  Drawn operator()(std::int64_t update);

  Index moment_of(Index own) const;

 private:
  void shuffle(std::int64_t round);

  std::span<const std::int64_t> own_;
  std::vector<std::int64_t> firsts_{0};  // by moment: its first number
  const Batching* batching_;
  std::uint64_t key_;
  std::int64_t round_ = -1;
  Csr labels_of_batch_;
  Csr moments_of_batch_;
};

}  // namespace graft
