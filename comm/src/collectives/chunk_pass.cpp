#include "comm/src/collectives/chunk_pass.hpp"

#include <algorithm>

#include "comm/src/transport/countdown.hpp"
#include "core/src/graph/ids.hpp"
#include "core/src/kernels/packing.hpp"

namespace graft {

int CollectivesState::member(int rank) const {
  return static_cast<int>(std::ranges::lower_bound(plan.islands[island], rank) - plan.islands[island].begin());
}

ChunkPass::ChunkPass(std::shared_ptr<CollectivesState> where, const CollectivePlan::Tree& tree, Route route, int tag,
                     std::span<float> values, std::shared_ptr<std::latch> done, std::span<float> residuals)
    : where_(std::move(where)),
      route_(route),
      tag_(tag),
      values_(values),
      done_(std::move(done)),
      border_(tree.borders[where_->island]) {
  const int own = where_->island;
  if (border_ != where_->transport->rank()) return;
  residuals_ = residuals;
  quantized_.resize(quantized_bytes(residuals.size()));
  for (int island = 0; island < count_of(tree.parents); ++island) {
    if (route.direct ? island != own : tree.parents[island] == own) children_.push_back(tree.borders[island]);
    if (tree.sources[island] == own) followers_.push_back(tree.borders[island]);
  }

  if (tree.parents[own] == CollectivePlan::kRoot) return;
  parent_ = {tree.borders[tree.parents[own]]};
  source_ = {tree.borders[tree.sources[own]]};
}

void ChunkPass::take_inward_turn() {
  if (route_.sums && where_->inward) inward_turn_ = where_->inward->take_turn();
}

void ChunkPass::take_outward_turn() {
  if (route_.spreads && where_->outward) outward_turn_ = where_->outward->take_turn();
}

/// A callback that goes on to `next` when it has been called `count` times, and once more by the step that made it.
Transport::Callback ChunkPass::after(std::size_t count, Step next) {
  return after_calls(count + 1, [self = shared_from_this(), next] { (self.get()->*next)(); });
}

std::span<std::byte> ChunkPass::message() { return residuals_.empty() ? std::as_writable_bytes(values_) : quantized_; }

/// The values become what the others will read, so that all ranks end with the same bits.
void ChunkPass::quantize() {
  if (!residuals_.empty()) quantize_with_feedback(values_, residuals_, quantized_.data());
}

void ChunkPass::send_to(const std::vector<int>& peers, const Transport::Callback& sent) {
  for (const int peer : peers) where_->transport->send(Rank{peer}, tag_, message(), sent);
  sent();
}

void ChunkPass::start() {
  if (!route_.is_paced) return sum_inside();
  where_->outside_window.push_back(shared_from_this());
  fill_window(*where_);
}

void ChunkPass::fill_window(CollectivesState& where) {
  while (!where.outside_window.empty() && where.bytes_in_window < where.plan.window_bytes) {
    const std::shared_ptr<ChunkPass> pass = std::move(where.outside_window.front());
    where.outside_window.pop_front();
    where.bytes_in_window += std::ssize(std::as_bytes(pass->values_));
    pass->sum_inside();
  }
}

void ChunkPass::sum_inside() {
  if (!route_.sums) return await_total();
  if (!where_->inward) return gather_sums();
  const auto reduce = [values = values_, root = where_->member(border_)](Island& island, Island::Done done) {
    island.reduce(values, root, std::move(done));
  };
  where_->inward->fill(inward_turn_, reduce, after(0, &ChunkPass::gather_sums));
}

void ChunkPass::gather_sums() {
  inbox_ = make_buffer<float>(children_.size() * room());
  const Transport::Callback one_done = after(children_.size() * (route_.direct ? 2 : 1), &ChunkPass::add_up);
  for (std::size_t i = 0; i < children_.size(); ++i) {
    const std::span part(inbox_.get() + (i * room()), room());
    where_->transport->receive(Rank{children_[i]}, tag_, std::as_writable_bytes(part), one_done);
  }
  if (route_.direct) quantize();
  send_to(route_.direct ? children_ : std::vector<int>(), one_done);
}

/// In the order of the islands, not of arrival, so that the sum repeats, and is the same on all borders that form it.
void ChunkPass::add_up() {
  const auto part = [&](std::size_t i) { return inbox_.get() + (i * room()); };
  for (std::size_t i = 0; !residuals_.empty() && i < children_.size(); ++i) {
    const auto* const first = reinterpret_cast<const std::byte*>(part(i));
    dequantize(std::vector(first, first + quantized_.size()).data(), {part(i), values_.size()});
  }
  const auto add = [&](float* sum, const float* term) {
    std::transform(sum, sum + values_.size(), term, sum, std::plus());
  };
  const std::size_t earlier = route_.direct && !children_.empty() ? where_->island : 0;
  for (std::size_t i = 1; i < earlier; ++i) add(part(0), part(i));
  for (std::size_t i = 0; i < children_.size(); ++i) {
    if (i == 0 || i >= earlier) add(values_.data(), part(i));
  }
  inbox_.reset();
  if (route_.direct) return spread_inside();
  quantize();
  send_to(parent_, after(parent_.size(), route_.spreads ? &ChunkPass::await_total : &ChunkPass::finish));
}

void ChunkPass::await_total() {
  const Transport::Callback arrived = after(source_.size(), &ChunkPass::pass_down);
  for (const int source : source_) where_->transport->receive(Rank{source}, tag_, message(), arrived);
  arrived();
}

void ChunkPass::pass_down() {
  if (!residuals_.empty()) dequantize(quantized_.data(), values_);
  send_to(followers_, after(followers_.size(), &ChunkPass::spread_inside));
}

void ChunkPass::spread_inside() {
  if (!where_->outward) return finish();
  const auto spread = [values = values_, root = where_->member(border_)](Island& island, Island::Done done) {
    island.broadcast(values, root, std::move(done));
  };
  where_->outward->fill(outward_turn_, spread, after(0, &ChunkPass::finish));
}

void ChunkPass::finish() {
  if (route_.is_paced) {
    where_->bytes_in_window -= std::ssize(std::as_bytes(values_));
    fill_window(*where_);
  }
  done_->count_down();
}

}  // namespace graft
