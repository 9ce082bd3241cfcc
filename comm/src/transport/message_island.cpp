#include "comm/src/transport/message_island.hpp"

#include <algorithm>
#include <ranges>

#include "comm/src/transport/countdown.hpp"
#include "comm/src/transport/parts.hpp"
#include "comm/src/transport/transport.hpp"
#include "core/src/util/buffer.hpp"

namespace graft {
namespace {

constexpr std::size_t kLeastPieceValues = 2048;
constexpr std::size_t kPieceValues = 15'000;  // few enough to be sent before they are awaited
constexpr std::size_t kMostRings = 16;

}  // namespace

/// Sums its values slice by slice. Each piece of a slice goes round once to be summed, and once to be copied.
struct MessageIsland::Ring {
  std::span<float> rest;
  int tag = 0;
  Done done;
  int step = 0;
  Buffer<float> inbox = make_buffer<float>(std::min(rest.size(), kPieceValues));
};

int MessageIsland::next_tag() { return last_tag_ = 1 + (last_tag_ % Transport::kLastTag); }

std::vector<int> MessageIsland::children_of(int root) const {
  const int place = (member_ + size_ - root) % size_;
  std::vector<int> children;
  for (int distance = 1; place % (2 * distance) == 0 && place + distance < size_; distance *= 2)
    children.push_back((member_ + distance) % size_);
  return children;
}

int MessageIsland::parent_of(int root) const {
  const auto place = static_cast<unsigned>((member_ + size_ - root) % size_);
  return (root + static_cast<int>(place & (place - 1))) % size_;
}

void MessageIsland::reduce(std::span<float> values, int root, Done done) {
  reduce_with(next_tag(), values, root, std::move(done));
}

void MessageIsland::broadcast(std::span<float> values, int root, Done done) {
  broadcast_with(next_tag(), values, root, std::move(done));
}

/// The children's sums are added in their order, whichever comes first.
void MessageIsland::reduce_with(int tag, std::span<float> values, int root, Done done) {
  const std::vector<int> children = children_of(root);
  const auto sums =
      std::make_shared<std::vector<std::vector<float>>>(children.size(), std::vector<float>(values.size()));
  const Done one_done = after_calls(children.size() + 1, [=, this, finished = std::move(done)] {
    for (const std::vector<float>& sum : *sums) std::ranges::transform(values, sum, values.begin(), std::plus());
    member_ == root ? finished() : send(parent_of(root), tag, values, finished);
  });
  for (std::size_t child = 0; child < children.size(); ++child) receive(children[child], tag, (*sums)[child], one_done);
  one_done();
}

void MessageIsland::broadcast_with(int tag, std::span<float> values, int root, Done done) {
  const auto pass_on = [=, this, finished = std::move(done)] {
    const std::vector<int> children = children_of(root);
    const Done one_done = after_calls(children.size() + 1, finished);
    for (const int child : std::views::reverse(children)) send(child, tag, values, one_done);
    one_done();
  };
  member_ == root ? pass_on() : receive(parent_of(root), tag, values, pass_on);
}

void MessageIsland::all_reduce_few(std::span<float> values, Done done) {
  const int tag = next_tag();
  reduce_with(tag, values, 0, [=, this, finished = std::move(done)] { broadcast_with(tag, values, 0, finished); });
}

void MessageIsland::all_reduce(std::span<float> values, Done done) {
  if (values.size() < kLeastPieceValues * size_ || size_ == 1) return all_reduce_few(values, std::move(done));
  const std::size_t rings = std::min(kMostRings, 1 + (values.size() / size_ / kPieceValues));
  const Done one_done = after_calls(rings, std::move(done));
  for (std::size_t ring = 0; ring < rings; ++ring)
    turn(std::make_shared<Ring>(Ring{part_of(values, ring, rings), next_tag(), one_done}));
}

void MessageIsland::all_to_all(std::vector<std::span<const float>> out, std::vector<std::span<float>> in, Done done) {
  const Done one_done = after_calls(2 * out.size(), std::move(done));
  for (int peer = 0; peer < size_; ++peer) {
    receive(peer, 0, in[peer], one_done);
    send(peer, 0, out[peer], one_done);
  }
}

void MessageIsland::turn(const std::shared_ptr<Ring>& ring) {
  if (ring->rest.empty()) return ring->done();
  const std::span<float> slice = ring->rest.first(std::min(ring->rest.size(), kPieceValues * size_));
  const auto piece = [&](int behind) { return part_of(slice, (member_ + (2 * size_) - behind) % size_, size_); };
  const std::span<float> out = piece(ring->step);
  const std::span<float> in = piece(ring->step + 1);
  const bool sums = ring->step < size_ - 1;
  const Done one_done = after_calls(2, [=, this] {
    if (sums) std::ranges::transform(in, std::span(ring->inbox.get(), in.size()), in.begin(), std::plus());
    ring->step = (ring->step + 1) % (2 * (size_ - 1));
    if (ring->step == 0) ring->rest = ring->rest.subspan(slice.size());
    turn(ring);
  });
  receive((member_ + size_ - 1) % size_, ring->tag, sums ? std::span(ring->inbox.get(), in.size()) : in, one_done);
  send((member_ + 1) % size_, ring->tag, out, one_done);
}

}  // namespace graft
