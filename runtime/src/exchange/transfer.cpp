#include "runtime/src/exchange/transfer.hpp"

#include <algorithm>
#include <cmath>
#include <latch>

#include "core/src/util/invariant.hpp"
#include "runtime/src/exchange/row_buffer.hpp"

namespace graft {
namespace {

void timed_aggregate(const Aggregation& job, const ExchangeContext& context) {
  const Timed timed(*context.time, "aggregate", &TimeSpent::aggregating);
  context.device->aggregate(job);
}

/// The progress thread relays and packs, so it needs those rows on the host.
bool is_staged(const ExchangeContext& context, const Direction& direction) {
  return context.device->gpu() != nullptr &&
         (!context.sends_from_device || direction.packs_rows() || direction.relay->entries() > 0);
}

RowFormat format_of(const ExchangeContext& context, const RowTraits& traits, const Direction& direction,
                    std::int64_t width, bool is_outgoing) {
  RowFormat format{.compression = traits.is_exact ? Compression::none : context.compression, .seed = context.seed};
  if (!traits.travelled || !direction.packs_rows()) return format;
  std::vector<std::uint32_t>& bits =
      is_outgoing != direction.is_backward ? traits.travelled->outgoing : traits.travelled->incoming;
  const Index rows = is_outgoing ? direction.seed->rows() : direction.incoming_rows();
  bits.resize(rows * words_for(width));
  const BitMatrix matrix{bits.data(), rows, words_for(width)};
  if (direction.is_backward) {
    format.wanted = matrix;
  } else {
    format.travelled = matrix;
  }
  return format;
}

/// The rows are as PartialResults has them.
void merge_into(std::span<float> row, const float* part, RowTraits::Merge merge) {
  const std::size_t maxima = merge == RowTraits::kMaximum ? row.size() : row.size() / 2;
  for (std::size_t at = 0; at < maxima; ++at) {
    const float most = std::isnan(row[at]) || row[at] > part[at] ? row[at] : part[at];
    if (const std::size_t sum = maxima + at; merge == RowTraits::kExponentials)
      row[sum] = (row[sum] * std::exp(row[at] - most)) + (part[sum] * std::exp(part[at] - most));
    row[at] = most;
  }
}

}  // namespace

/// The messages of a Transfer. Its callbacks keep it alive, so sends may complete after the Transfer has ended.
/// An outgoing chunk leaves when it is seeded, all that it relays has come, and the chunk before it has left.
class Transfer::PendingExchange : public std::enable_shared_from_this<PendingExchange> {
 public:
  PendingExchange(const ExchangeContext& context, const PreparedStep::Route& route, std::int64_t width,
                  const RowTraits& traits, int first_tag)
      : transport_(context.transport),
        route_(route),
        traits_(traits),
        first_tag_(first_tag),
        gpu_(context.device->gpu()),
        staged_(is_staged(context, *route.direction)),
        outbox_(*context.device, route.direction->seed->rows(), width, staged_, route.direction->packs_rows(),
                format_of(context, traits, *route.direction, width, true)),
        inbox_(*context.device, route.direction->incoming_rows(), width, staged_, route.direction->packs_rows(),
               format_of(context, traits, *route.direction, width, false)),
        blockers_(route.layout->inputs),
        unfinished_(std::ssize(route.layout->incoming) + std::ssize(route.layout->outgoing)) {
    for (std::size_t chunk = 0; chunk < blockers_.size(); ++chunk)
      blockers_[chunk] += route.layout->outgoing[chunk].follows < 0 ? 1 : 2;
  }

  void start_receiving() {
    const Transport::Callback receive_all = [self = shared_from_this()] {
      if (self->gpu_ != nullptr) self->gpu_->enter();
      for (int index = 0; index < count_of(self->route_.layout->incoming); ++index) self->receive(index);
    };
    // Kernels that are still queued may use the memory that the inbox has just been given.
    if (staged_) gpu_->await(Queue::kUploads, Queue::kKernels);
    if (gpu_ == nullptr || staged_) return transport_->post(receive_all);
    gpu_->after(Queue::kKernels, [transport = transport_, receive_all] { transport->post(receive_all); });
  }

  void seed_on_host(const ChunkLayout::Batch& batch, ConstMatrix h) {
    const Aggregation job = seeding(h);
#pragma omp parallel for schedule(dynamic) if (batch.last - batch.first > 1)
    for (int index = batch.first; index < batch.last; ++index) {
      const Message& rows = route_.layout->outgoing[index].rows;
      aggregate_rows(job, rows.first, rows.first + rows.rows);
    }
    release(batch);
  }

  /// One kernel forms all rows. Each batch leaves as soon as it has been copied.
  void seed_on_gpu(Device& device, ConstMatrix h) {
    device.aggregate(seeding(h));
    gpu_->await(Queue::kDownloads, Queue::kKernels);
    for (const ChunkLayout::Batch& batch : route_.layout->batches) {
      for (const Message& rows : batch.runs) outbox_.copy_to_wire(rows);
      gpu_->after(Queue::kDownloads, [self = shared_from_this(), &batch] { self->release(batch); });
    }
  }

  /// Returns once all rows have come and all have been handed to the transport.
  ConstMatrix wait() {
    unfinished_.wait();
    if (staged_) {
      gpu_->await(Queue::kKernels, Queue::kUploads);
      gpu_->after(Queue::kUploads, [self = shared_from_this()] {});  // which keeps the pinned memory
    }
    return inbox_.on_device();
  }

 private:
  Aggregation seeding(ConstMatrix h) const {
    return {.edges = route_.direction->seed,
            .in = h,
            .out = outbox_.on_device(),
            .source_scale = route_.source_scale,
            .weighted = route_.weighted};
  }

  void release(const ChunkLayout::Batch& batch) {
    transport_->post([self = shared_from_this(), first = batch.first, last = batch.last] {
      for (int index = first; index < last; ++index) self->unblock(index);
    });
  }

  void receive(int index) {
    const ChunkLayout::Chunk& chunk = route_.layout->incoming[index];
    transport_->receive(chunk.rows.peer, first_tag_ + chunk.stage, inbox_.room_for(chunk.rows),
                        [self = shared_from_this(), index] {
                          const Message& rows = self->route_.layout->incoming[index].rows;
                          self->inbox_.unpack(rows);
                          self->inbox_.copy_to_device(rows);
                          for (const Index reader : self->route_.layout->readers[index]) self->unblock(reader);
                          self->unfinished_.count_down();
                        });
  }

  void add_relayed(const Message& rows) const {
    const Csr& relay = *route_.direction->relay;
    const Matrix in = inbox_.on_wire();
    const Matrix out = outbox_.on_wire();
    if (traits_.merge == RowTraits::kSum)
      return aggregate_rows({.edges = &relay, .in = in, .out = out, .base = out, .weighted = route_.weighted},
                            rows.first, rows.first + rows.rows);
    for (Index row = rows.first; row < rows.first + rows.rows; ++row) {
      for (const Index part : relay[row]) merge_into({out.row(row), out.row(row + 1)}, in.row(part), traits_.merge);
    }
  }

  void clear_dropped(const Message& rows) const {
    const std::span<const GlobalId> targets = route_.owner->step().exchange.summed_for;
    const Matrix out = outbox_.on_wire();
    for (Index row = rows.first; row < rows.first + rows.rows; ++row) {
      if (targets[row] == kNoVertex) continue;
      const RowMask mask(traits_.epilogue.drop_probability, traits_.epilogue.key, targets.data(), row);
      float* const values = out.row(row);
#pragma omp simd
      for (std::int64_t column = 0; column < out.width; ++column)
        values[column] = mask.keeps(column) ? values[column] : 0;
    }
  }

  void unblock(int index) {
    int sent = 0;
    for (; index >= 0 && --blockers_[index] == 0; index = route_.layout->next[index], ++sent) {
      const ChunkLayout::Chunk& chunk = route_.layout->outgoing[index];
      const Message& rows = chunk.rows;
      if (route_.layout->inputs[index] > 0) add_relayed(rows);
      if (rows.packing != Packing::none && traits_.epilogue.drop_probability > 0) clear_dropped(rows);
      transport_->send(rows.peer, first_tag_ + chunk.stage, outbox_.pack(rows), [self = shared_from_this()] {});
    }
    unfinished_.count_down(sent);
  }

  Transport* transport_;
  PreparedStep::Route route_;
  RowTraits traits_;
  int first_tag_;
  Gpu* gpu_;
  bool staged_;
  RowBuffer outbox_;
  RowBuffer inbox_;
  std::vector<int> blockers_;  // of each outgoing chunk; the progress thread's
  std::latch unfinished_;
};

Transfer::Transfer(const ExchangeContext& context, const PreparedStep::Route& route, std::int64_t width,
                   const RowTraits& traits)
    : context_(context), route_(route) {
  if (route.direction->stages.empty()) return;
  const int first_tag = context.transport->reserve_tags(count_of(route.direction->stages));
  if (route.direction->is_silent()) return;
  pending_ = std::make_shared<PendingExchange>(context, route, width, traits, first_tag);
  pending_->start_receiving();
}

void Transfer::send(ConstMatrix h, const std::function<void(RowSet)>& prepare) {
  if (pending_ && context_.device->gpu() != nullptr) return pending_->seed_on_gpu(*context_.device, h);
  for (const ChunkLayout::Batch& batch : route_.layout->batches) {
    if (prepare) prepare(RowSet::of(batch.new_rows));
    const Timed timed(*context_.time, "form outgoing rows", &TimeSpent::aggregating);
    pending_->seed_on_host(batch, h);
  }
}

Aggregation Transfer::local_part(ConstMatrix h) const {
  return {.edges = route_.direction->local,
          .in = h,
          .source_scale = route_.source_scale,
          .target_scale = route_.target_scale,
          .weighted = route_.weighted};
}

ConstMatrix Transfer::wait_for_incoming() {
  const Timed timed(*context_.time, "wait for rows", &TimeSpent::waiting_for_rows);
  return pending_ ? pending_->wait() : ConstMatrix();
}

Aggregation Transfer::wait_for_incoming_part() {
  return {.edges = route_.direction->finish,
          .in = wait_for_incoming(),
          .target_scale = route_.target_scale,
          .weighted = route_.weighted};
}

void Transfer::gather_local(ConstMatrix h, ConstMatrix base, Matrix out) const {
  assert_invariant(out.rows == route_.direction->local->rows() && out.width == h.width,
                   "a result has the shape of its step");
  Aggregation job = local_part(h);
  job.out = out;
  job.base = base;
  timed_aggregate(job, context_);
}

void Transfer::finish(Matrix out) {
  if (!pending_) return;
  Aggregation job = wait_for_incoming_part();
  job.base = job.out = out;
  timed_aggregate(job, context_);
  pending_.reset();
}

std::vector<Aggregation> Transfer::finish_as_sums(ConstMatrix h) {
  std::vector sums{local_part(h)};
  if (pending_) sums.push_back(wait_for_incoming_part());
  return sums;
}

}  // namespace graft
