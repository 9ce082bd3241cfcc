#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "comm/src/collectives/collectives.hpp"
#include "core/src/kernels/matrix.hpp"
#include "runtime/src/device/device.hpp"
#include "runtime/src/exchange/prepared_step.hpp"
#include "runtime/src/exchange/timeline.hpp"

namespace graft {

/// What the exchanges of a pass travel over.
struct ExchangeContext {
  Transport* transport = nullptr;  // none for a graph that one process holds whole
  bool compress_slow_links = false;
  TimeSpent* time = nullptr;
  Collectives* collectives = nullptr;
  Device* device = &cpu_device();
  bool sends_from_device = false;  // whether the transport takes a GPU's memory
  bool recomputes = false;         // whether backward aggregates again, so that forward need not keep its sums
  bool offloads = false;           // whether what backward needs waits outside the device's memory
};

/// One run of one direction of a step. Call `send`, `gather_local` and `finish` in this order; whatever the caller does
/// between them overlaps the messages, which the progress thread receives and relays. Collective.
class Transfer {
 public:
  Transfer(const ExchangeContext& context, const PreparedStep::Route& route, std::int64_t width);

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

 private:
  class PendingExchange;

  Aggregation local_part(ConstMatrix h) const;
  Aggregation wait_for_incoming_part();

  ExchangeContext context_;
  PreparedStep::Route route_;
  std::shared_ptr<PendingExchange> pending_;  // none if this rank has no message
};

}  // namespace graft
