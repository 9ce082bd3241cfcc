#include <graft/comm/all_reduce.hpp>

#include <algorithm>
#include <functional>

#include <graft/core/buffer.hpp>
#include <graft/core/ids.hpp>

namespace graft {
namespace {

/// One chunk's way up and down its tree, as this rank sees it.
class ChunkReduction : public std::enable_shared_from_this<ChunkReduction> {
 public:
  ChunkReduction(Transport& transport, std::span<const int> parents, int tag, std::span<float> values,
                 std::shared_ptr<std::latch> done)
      : transport_(&transport), parent_(parents[transport.rank()]), tag_(tag), values_(values), done_(std::move(done)) {
    for (int rank = 0; rank < count_of(parents); ++rank) {
      if (parents[rank] == transport.rank()) children_.push_back(rank);
    }
    inbox_ = make_buffer<float>(children_.size() * values.size());
  }

  void start() {
    then(&ChunkReduction::sum_and_pass_up, children_.size(), [&](std::size_t i, const Transport::Callback& arrived) {
      transport_->receive(children_[i], tag_, std::as_writable_bytes(from_child(i)), arrived);
    });
  }

 private:
  std::span<float> from_child(std::size_t i) const { return {inbox_.get() + (i * values_.size()), values_.size()}; }

  /// Starts `count` operations, and goes on to `next` when all have completed.
  void then(void (ChunkReduction::*next)(), std::size_t count, const auto& start_one) {
    pending_ = count + 1;
    const Transport::Callback completed = [self = shared_from_this(), next] {
      if (--self->pending_ == 0) (self.get()->*next)();
    };
    for (std::size_t i = 0; i < count; ++i) start_one(i, completed);
    completed();
  }

  std::size_t parents() const { return parent_ == ReductionPlan::kRoot ? 0 : 1; }

  void sum_and_pass_up() {
    // In the order of the ranks, not of arrival, so that the sum repeats.
    for (std::size_t i = 0; i < children_.size(); ++i)
      std::ranges::transform(values_, from_child(i), values_.begin(), std::plus());
    then(&ChunkReduction::await_total, parents(), [&](std::size_t, const Transport::Callback& sent) {
      transport_->send(parent_, tag_, std::as_bytes(values_), sent);
    });
  }

  void await_total() {
    then(&ChunkReduction::pass_down, parents(), [&](std::size_t, const Transport::Callback& arrived) {
      transport_->receive(parent_, tag_, std::as_writable_bytes(values_), arrived);
    });
  }

  void pass_down() {
    then(&ChunkReduction::finish, children_.size(), [&](std::size_t i, const Transport::Callback& sent) {
      transport_->send(children_[i], tag_, std::as_bytes(values_), sent);
    });
  }

  void finish() { done_->count_down(); }

  Transport* transport_;
  int parent_;
  int tag_;
  std::span<float> values_;
  std::shared_ptr<std::latch> done_;
  std::vector<int> children_;
  Buffer<float> inbox_;
  std::size_t pending_ = 0;
};

/// Equally many chunks for each tree, unless the buffer is too small to be worth cutting.
int count_chunks(std::int64_t bytes, std::int64_t trees) {
  constexpr std::int64_t kLeastChunkBytes = 4096;
  constexpr std::int64_t kMaxChunksPerTree = 64;
  if (bytes < trees * kLeastChunkBytes) return static_cast<int>(1 + (bytes / (2 * kLeastChunkBytes)));
  return static_cast<int>(trees * std::min(kMaxChunksPerTree, 1 + ((bytes - 1) / (trees * kChunkBytes))));
}

}  // namespace

std::shared_ptr<std::latch> start_all_reduce(Transport& transport, const ReductionPlan& plan, std::span<float> values,
                                             std::shared_ptr<const void> owner) {
  const int chunks = count_chunks(std::ssize(std::as_bytes(values)), std::ssize(plan.parents));
  const int first_tag = transport.reserve_tags(chunks);
  const auto held = std::make_shared<std::pair<std::latch, std::shared_ptr<const void>>>(chunks, std::move(owner));
  std::shared_ptr<std::latch> done(held, &held->first);
  transport.post([&transport, plan, values, chunks, first_tag, done] {
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const std::size_t first = values.size() * chunk / chunks;
      const std::size_t last = values.size() * (chunk + 1) / chunks;
      std::make_shared<ChunkReduction>(transport, plan.parents[chunk % plan.parents.size()], first_tag + chunk,
                                       values.subspan(first, last - first), done)
          ->start();
    }
  });
  return done;
}

}  // namespace graft
