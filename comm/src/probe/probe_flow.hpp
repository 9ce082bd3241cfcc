#pragma once

#include <memory>
#include <vector>

#include "comm/src/transport/transport.hpp"
#include "core/src/cluster/inference/cluster_inference.hpp"
#include "core/src/util/stopwatch.hpp"

/// The two ends of a probe's flows and pings. They run on the progress thread, and call `done` when nothing of theirs
/// is under way any more.
namespace graft {

struct FlowReading {
  double rate = 0;
  double early_rate = 0;  // in the first half of the time
};

/// Memory for bytes that nobody reads. A page costs nothing until it is used.
class ProbeMemory {
 public:
  /// The place of a flow's piece. No two that may be under way at once overlap.
  std::span<std::byte> piece(std::int64_t index, std::int64_t bytes);

 private:
  std::unique_ptr<std::byte, decltype(&std::free)> memory_{nullptr, &std::free};
};

/// Sends what `peer` asks for.
void serve_flow(Transport& transport, Rank peer, ProbeMemory& scratch, const Transport::Callback& done);

/// Asks `peer` for as much as keeps the path full, and for no more than will have arrived when the time is up. A sender
/// that just pushed would leave seconds of data in the socket of a slow link.
void pull_flow(Transport& transport, Rank peer, ProbeMemory& scratch, double round_trip_seconds, ProbeTimes times,
               const std::function<void(FlowReading)>& done);

void answer_pings(Transport& transport, Rank peer, const Transport::Callback& done);
/// Gives the shortest of several round trips.
void ping(Transport& transport, Rank peer, const std::function<void(double seconds)>& done);

}  // namespace graft
