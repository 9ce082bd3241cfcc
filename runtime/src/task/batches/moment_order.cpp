#include "runtime/src/task/batches/moment_order.hpp"

#include <algorithm>
#include <numeric>

#include "core/src/util/permutation.hpp"

namespace graft {
namespace {

/// Batches of unequal sizes keep one order, so that an update's size follows from its number.
Permutation order_of_unequal(std::int64_t batches) { return {batches, 0}; }

std::int64_t size_of_batches(std::int64_t size, std::int64_t labels) { return size == 0 ? labels : size; }

}  // namespace

std::vector<std::int64_t> batches_within_moments(std::span<const std::int64_t> labels, std::int64_t size) {
  std::vector<std::int64_t> in_turn;
  for (const std::int64_t count : labels) {
    for (std::int64_t left = count; left > 0; left -= in_turn.back())
      in_turn.push_back(std::min(left, size_of_batches(size, count)));
  }
  std::vector<std::int64_t> sizes(in_turn.size());
  const Permutation order = order_of_unequal(std::ssize(sizes));
  for (std::int64_t batch = 0; const std::int64_t one : in_turn) sizes[order(batch++)] = one;
  return sizes;
}

MomentOrder::MomentOrder(std::span<const std::int64_t> own, std::span<const std::int64_t> labels,
                         const Batching& batching, std::uint64_t key)
    : own_(own), batching_(&batching), key_(key) {
  std::partial_sum(labels.begin(), labels.end(), std::back_inserter(firsts_));
}

Index MomentOrder::moment_of(Index own) const {
  return static_cast<Index>(std::ranges::upper_bound(firsts_, own_[own]) - firsts_.begin() - 1);
}

MomentOrder::Drawn MomentOrder::operator()(std::int64_t update) {
  const std::int64_t batches = batching_->batches();
  if (const std::int64_t round = batches == 1 ? 0 : (update - 1) / batches; round != round_) shuffle(round);
  const auto batch = static_cast<Index>((update - 1) % batches);
  return {labels_of_batch_[batch], moments_of_batch_[batch]};
}

void MomentOrder::shuffle(std::int64_t round) {
  const std::uint64_t key = mix(key_, round_ = round);
  const Index moments = count_of(firsts_) - 1;
  const std::int64_t batches = batching_->batches();
  const std::int64_t size = size_of_batches(batching_->size, batching_->labels);
  const bool mixes_moments = batching_->sizes.empty();
  const auto labels_of = [&](Index moment) { return firsts_[moment + 1] - firsts_[moment]; };

  // All labels stand in a line, which is cut into batches.
  std::vector<std::int64_t> starts(moments);
  const Permutation order_of_moments(moments, key);
  for (std::int64_t place = 0, start = 0; place < moments; ++place) {
    const auto moment = static_cast<Index>(mixes_moments ? order_of_moments(place) : place);
    starts[moment] = start;
    start += mixes_moments ? labels_of(moment) : (labels_of(moment) + size - 1) / size * size;
  }
  const Permutation order_of_batches =
      mixes_moments ? Permutation(batches - 1, mix(key, moments)) : order_of_unequal(batches);
  const auto batch_of = [&](std::int64_t cut) {
    return static_cast<Index>(mixes_moments && cut == batches - 1 ? cut : order_of_batches(cut));
  };

  std::vector<Index> of_own(own_.size());
  for (Index at = 0; at < count_of(of_own); ++at) {
    const Index moment = moment_of(at);
    of_own[at] = batch_of(
        (starts[moment] + Permutation(labels_of(moment), mix(key, moment))(own_[at] - firsts_[moment])) / size);
  }
  labels_of_batch_ = build_csr(static_cast<Index>(batches), [&](const auto& emit) {
    for (Index at = 0; const Index batch : of_own) emit(batch, at++);
  });
  moments_of_batch_ = build_csr(static_cast<Index>(batches), [&](const auto& emit) {
    for (Index moment = 0; moment < moments; ++moment) {
      for (std::int64_t cut = starts[moment] / size; cut * size < starts[moment] + labels_of(moment); ++cut)
        emit(batch_of(cut), moment);
    }
  });
}

}  // namespace graft
