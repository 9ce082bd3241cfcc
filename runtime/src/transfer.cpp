#include "transfer.hpp"

#include <hwy/base.h>

#include <algorithm>
#include <latch>

#include <graft/core/buffer.hpp>
#include <graft/core/kernels/aggregate.hpp>

namespace graft {
namespace {

void timed_aggregate(const Aggregation& job, TimeSpent& time) {
  const Timed timed(time, "aggregate", &TimeSpent::aggregating);
  aggregate(job);
}

}  // namespace

/// Rows that are sent or received, with a half-width copy for those that travel as bfloat16.
class Mailbox {
 public:
  Mailbox(Index rows, std::int64_t width, bool compress)
      : values_(make_buffer<float>(rows * width)),
        halves_(compress ? make_buffer<hwy::bfloat16_t>(rows * width) : nullptr),
        matrix_{values_.get(), rows, width} {}

  Matrix matrix() const { return matrix_; }

  std::span<std::byte> wire_bytes(const Message& rows) const {
    return is_compressed(rows) ? std::as_writable_bytes(part(halves_, rows))
                               : std::as_writable_bytes(part(values_, rows));
  }
  void encode(const Message& rows) const {
    if (is_compressed(rows)) std::ranges::transform(part(values_, rows), part(halves_, rows).begin(), hwy::BF16FromF32);
  }
  void decode(const Message& rows) const {
    if (is_compressed(rows)) std::ranges::transform(part(halves_, rows), part(values_, rows).begin(), hwy::F32FromBF16);
  }

 private:
  bool is_compressed(const Message& rows) const { return halves_ && rows.slow; }
  template <class T>
  std::span<T> part(const Buffer<T>& buffer, const Message& rows) const {
    return {buffer.get() + (rows.first * matrix_.width), static_cast<std::size_t>(rows.rows * matrix_.width)};
  }

  Buffer<float> values_;
  Buffer<hwy::bfloat16_t> halves_;
  Matrix matrix_;
};

/// The messages of a Transfer. Its callbacks keep it alive, so sends may complete after the Transfer has ended.
/// An outgoing chunk leaves when it is seeded, all that it relays has come, and the chunk before it has left.
class Transfer::Flight : public std::enable_shared_from_this<Flight> {
 public:
  Flight(const Wire& wire, const Hop::Way& way, std::int64_t width, int first_tag)
      : transport_(wire.transport),
        way_(way),
        first_tag_(first_tag),
        outbox_(way.direction->seed->rows(), width, wire.compress_slow_links),
        inbox_(way.direction->incoming_rows(), width, wire.compress_slow_links),
        blockers_(way.layout->inputs),
        unfinished_(std::ssize(way.layout->incoming) + std::ssize(way.layout->outgoing)) {
    for (std::size_t chunk = 0; chunk < blockers_.size(); ++chunk)
      blockers_[chunk] += way.layout->outgoing[chunk].follows < 0 ? 1 : 2;
  }

  void start_receiving() {
    transport_->post([self = shared_from_this()] {
      for (int index = 0; index < count_of(self->way_.layout->incoming); ++index) self->receive(index);
    });
  }

  void seed(const ChunkLayout::Batch& batch, ConstMatrix h) {
    const Aggregation job{way_.direction->seed, h, outbox_.matrix(), way_.source_scale, {}, {}, way_.weighted};
#pragma omp parallel for schedule(dynamic) if (batch.last - batch.first > 1)
    for (int index = batch.first; index < batch.last; ++index) {
      const Message& rows = way_.layout->outgoing[index].rows;
      aggregate_rows(job, rows.first, rows.first + rows.rows);
    }
    transport_->post([self = shared_from_this(), first = batch.first, last = batch.last] {
      for (int index = first; index < last; ++index) self->unblock(index);
    });
  }

  /// Returns once all rows have come and all have been handed to the transport.
  ConstMatrix wait() const {
    unfinished_.wait();
    return inbox_.matrix();
  }

 private:
  void receive(int index) {
    const ChunkLayout::Chunk& chunk = way_.layout->incoming[index];
    transport_->receive(chunk.rows.peer, first_tag_ + chunk.stage, inbox_.wire_bytes(chunk.rows),
                        [self = shared_from_this(), index] {
                          self->inbox_.decode(self->way_.layout->incoming[index].rows);
                          for (const Index reader : self->way_.layout->readers[index]) self->unblock(reader);
                          self->unfinished_.count_down();
                        });
  }

  void unblock(int index) {
    int sent = 0;
    for (; index >= 0 && --blockers_[index] == 0; index = way_.layout->next[index], ++sent) {
      const ChunkLayout::Chunk& chunk = way_.layout->outgoing[index];
      const Message& rows = chunk.rows;
      if (way_.layout->inputs[index] > 0) {
        aggregate_rows({.edges = way_.direction->relay,
                        .in = inbox_.matrix(),
                        .out = outbox_.matrix(),
                        .base = outbox_.matrix(),
                        .weighted = way_.weighted},
                       rows.first, rows.first + rows.rows);
      }
      outbox_.encode(rows);
      transport_->send(rows.peer, first_tag_ + chunk.stage, outbox_.wire_bytes(rows), [self = shared_from_this()] {});
    }
    unfinished_.count_down(sent);
  }

  Transport* transport_;
  Hop::Way way_;
  int first_tag_;
  Mailbox outbox_;
  Mailbox inbox_;
  std::vector<int> blockers_;  // of each outgoing chunk; the progress thread's
  std::latch unfinished_;
};

Transfer::Transfer(const Wire& wire, const Hop::Way& way, std::int64_t width) : wire_(wire), way_(way) {
  if (way.direction->stages.empty()) return;
  const int first_tag = wire.transport->reserve_tags(count_of(way.direction->stages));
  if (way.direction->is_silent()) return;
  flight_ = std::make_shared<Flight>(wire, way, width, first_tag);
  flight_->start_receiving();
}

void Transfer::send(ConstMatrix h, const std::function<void(RowSet)>& prepare) {
  for (const ChunkLayout::Batch& batch : way_.layout->batches) {
    if (prepare) prepare(RowSet::of(batch.new_rows));
    const Timed timed(*wire_.time, "form outgoing rows", &TimeSpent::aggregating);
    flight_->seed(batch, h);
  }
}

void Transfer::gather_local(ConstMatrix h, ConstMatrix base, Matrix out) const {
  timed_aggregate({way_.direction->local, h, out, way_.source_scale, way_.target_scale, base, way_.weighted},
                  *wire_.time);
}

void Transfer::finish(Matrix out) {
  if (!flight_) return;
  const ConstMatrix incoming = [&] {
    const Timed timed(*wire_.time, "wait for rows", &TimeSpent::waiting_for_rows);
    return flight_->wait();
  }();
  timed_aggregate({way_.direction->finish, incoming, out, {}, way_.target_scale, out, way_.weighted}, *wire_.time);
  flight_.reset();
}

}  // namespace graft
