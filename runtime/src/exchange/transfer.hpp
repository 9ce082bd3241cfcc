#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "comm/src/collectives/collectives.hpp"
#include "core/src/kernels/activation.hpp"
#include "core/src/kernels/matrix.hpp"
#include "core/src/kernels/packing.hpp"
#include "runtime/src/device/device.hpp"
#include "runtime/src/exchange/prepared_step.hpp"
#include "runtime/src/exchange/timeline.hpp"

namespace graft {

/// What the exchanges of a pass travel over.
struct ExchangeContext {
  Transport* transport = nullptr;  // none for a graph that one process holds whole
  Compression compression = Compression::none;
  TimeSpent* time = nullptr;
  Collectives* collectives = nullptr;
  Device* device = &cpu_device();
  bool sends_from_device = false;         // whether the transport takes a GPU's memory
  bool recomputes = false;                // whether backward aggregates again, so that forward need not keep its sums
  bool offloads = false;                  // whether what backward needs waits outside the device's memory
  std::span<const int> steps_sent_first;  // as in the plan
  std::uint64_t seed = 0;                 // of the pass

  ExchangeContext timed(TimeSpent& spent) const {
    ExchangeContext context = *this;
    context.time = &spent;
    return context;
  }
  /// For steps whose structure another Device has copies of.
  ExchangeContext on(Device& other) const {
    ExchangeContext context = *this;
    context.device = &other;
    return context;
  }
};

/// Which values of a forward transfer's packed rows were not left out.
struct TravelledValues {
  std::vector<std::uint32_t> outgoing;
  std::vector<std::uint32_t> incoming;
};

/// What a Transfer knows of its rows. The ranks agree on all of it.
struct RowTraits {
  /// How a relay joins the parts of a target's result.
  enum Merge : std::uint8_t { kSum, kMaximum, kExponentials };

  Merge merge = kSum;
  bool is_exact = false;  // they are never compressed
  /// Rows that come from a ReLU need no gradient where they are zero, and neither do their sums. Forward fills this in,
  /// and backward sends only what it marks.
  std::shared_ptr<TravelledValues> travelled;
  /// What follows on the targets' sums. A partial sum leaves out what its dropout will remove.
  Epilogue epilogue;
};

/// One run of one direction of a step. Call `send`, `gather_local` and `finish` in this order; whatever the caller does
/// between them overlaps the messages, which the progress thread receives and relays. Collective.
class Transfer {
 public:
  Transfer(const ExchangeContext& context, const PreparedStep::Route& route, std::int64_t width,
           const RowTraits& traits = {});

  /// Forms the outgoing rows from `h` and sends them, batch by batch. `prepare`, if given, is called before each batch
  /// with the rows of `h` that are needed for the first time; it is for a device that takes lists of rows.
  void send(ConstMatrix h, const std::function<void(RowSet)>& prepare = {});

  /// out = base + the part of the result that comes from `h`. `base` is zero beyond its rows, and may be `out`.
  void gather_local(ConstMatrix h, ConstMatrix base, Matrix out) const;

  /// Waits for the incoming rows, and adds their part to `out`.
  void finish(Matrix out);

  /// In place of those two: waits for the incoming rows, and returns the result as an Operand's `sums`. They are valid
  /// while this object lives.
  std::vector<Aggregation> finish_as_sums(ConstMatrix h);
  /// Or it waits for them, and returns them as they came.
  ConstMatrix wait_for_incoming();

 private:
  class PendingExchange;

  Aggregation local_part(ConstMatrix h) const;
  Aggregation wait_for_incoming_part();

  ExchangeContext context_;
  PreparedStep::Route route_;
  std::shared_ptr<PendingExchange> pending_;  // none if this rank has no message
};

}  // namespace graft
