#include "comm/src/probe/probe_flow.hpp"

#include <algorithm>
#include <cmath>

#include "core/src/cluster/collective_plan.hpp"

namespace graft {
namespace {

/// Pieces above kChunkBytes have so many places.
constexpr std::int64_t kLargePlaces = 8;
constexpr std::int64_t kLeastPieceBytes = 4 << 10;
constexpr int kPings = 4;

/// No pieces ends the flow.
struct FlowRequest {
  std::int64_t pieces = 0;
  std::int64_t piece_bytes = 0;
};

/// Calls `done` when the last callback has let go of it.
std::shared_ptr<void> finally(const Transport::Callback& done) {
  return {nullptr, [done](void*) { done(); }};
}

void serve(Transport& transport, Rank peer, ProbeMemory& scratch, const std::shared_ptr<void>& under_way) {
  const auto request = std::make_shared<FlowRequest>();
  transport.receive(peer, Transport::kProbeRequestTag, std::as_writable_bytes(std::span(request.get(), 1)),
                    [&transport, &scratch, peer, request, under_way] {
                      if (request->pieces == 0) return;
                      serve(transport, peer, scratch, under_way);
                      for (std::int64_t piece = 0; piece < request->pieces; ++piece)
                        transport.send(peer, Transport::kProbeTag, scratch.piece(0, request->piece_bytes),
                                       [under_way] {});
                    });
}

/// The bytes that have arrived, over time.
class Arrivals {
 public:
  void add(double seconds, double bytes) { points_.emplace_back(seconds, total() + bytes); }
  double total() const { return points_.back().second; }

  double until(double seconds) const {
    const auto after = std::ranges::upper_bound(points_, seconds, {}, &Point::first);
    if (after == points_.begin()) return 0;
    if (after == points_.end()) return total();
    const Point& before = *std::prev(after);
    return std::lerp(before.second, after->second, (seconds - before.first) / (after->first - before.first));
  }

  /// By least squares, which the bursts of a CPU quota sway less than they do the difference of two ends.
  double slope(double from, double to) const {
    constexpr int kSteps = 32;
    double covariance = 0;
    double variance = 0;
    for (int step = -kSteps; step <= kSteps; ++step) {
      const double offset = (to - from) / 2 * step / kSteps;
      covariance += offset * until(((from + to) / 2) + offset);
      variance += offset * offset;
    }
    return covariance / variance;
  }

 private:
  using Point = std::pair<double, double>;
  std::vector<Point> points_{{0, 0}};
};

class Pull : public std::enable_shared_from_this<Pull> {
 public:
  Pull(Transport& transport, Rank peer, ProbeMemory& scratch, double round_trip_seconds, ProbeTimes times,
       std::function<void(FlowReading)> done)
      : transport_(&transport),
        peer_(peer),
        scratch_(&scratch),
        round_trip_(round_trip_seconds),
        times_(times),
        done_(std::move(done)) {}

  void go_on() {
    // A round trip, and a period of a CPU quota.
    const double span = round_trip_ + 0.02;
    constexpr double kGrowth = 3;
    constexpr double kFirstRate = 1e6;
    const double now = clock_.seconds();
    if (now >= times_.seconds()) {
      if (arrivals_.total() == asked_) finish();
      return;
    }
    const double recent = arrivals_.total() - arrivals_.until(now - span);
    const double rate = recent / std::min(span, now + round_trip_);
    // Small enough for a slow link to deliver many, and as large as a job's on a fast one.
    const std::int64_t piece =
        std::clamp(static_cast<std::int64_t>(rate * 1e-3), kLeastPieceBytes, chunk_bytes_for(rate, round_trip_ / 2));
    double window = recent * std::min(kGrowth, 1.25 * (times_.seconds() - now) / span);
    window = std::max(window, asked_ == 0 ? kFirstRate * span : 2.0 * kLeastPieceBytes);
    if (piece > kChunkBytes) window = std::min(window, static_cast<double>(kLargePlaces * piece));
    const double room = window - (asked_ - arrivals_.total());
    const auto pieces = static_cast<std::int64_t>(room) / piece;
    if (arrivals_.total() == asked_ || (pieces > 0 && room >= window / 8))
      ask({std::max<std::int64_t>(1, pieces), piece});
  }

 private:
  void send(FlowRequest request, const Transport::Callback& sent) {
    const auto held = std::make_shared<FlowRequest>(request);
    transport_->send(peer_, Transport::kProbeRequestTag, std::as_bytes(std::span(held.get(), 1)),
                     [held, sent] { sent(); });
  }

  void ask(FlowRequest request) {
    const auto bytes = static_cast<double>(request.piece_bytes);
    asked_ += static_cast<double>(request.pieces) * bytes;
    send(request, [] {});
    for (std::int64_t piece = 0; piece < request.pieces; ++piece) {
      transport_->receive(peer_, Transport::kProbeTag, scratch_->piece(pieces_++, request.piece_bytes),
                          [self = shared_from_this(), bytes] {
                            self->arrivals_.add(self->clock_.seconds(), bytes);
                            self->go_on();
                          });
    }
  }

  void finish() {
    const double start = times_.warm_seconds;
    // A flow that stalled just then has still shown this much.
    const double least = arrivals_.total() / clock_.seconds() / 10;
    const FlowReading reading{std::max(least, arrivals_.slope(start, times_.seconds())),
                              arrivals_.slope(start, start + (times_.timed_seconds / 2))};
    send({}, [done = done_, reading] { done(reading); });
  }

  Transport* transport_;
  Rank peer_;
  ProbeMemory* scratch_;
  double round_trip_;
  ProbeTimes times_;
  std::function<void(FlowReading)> done_;
  Stopwatch clock_;
  Arrivals arrivals_;
  double asked_ = 0;
  std::int64_t pieces_ = 0;
};

void answer(Transport& transport, Rank peer, int left, const std::shared_ptr<void>& under_way) {
  if (left == 0) return;
  transport.receive(peer, Transport::kProbeRequestTag, {}, [=, &transport] {
    transport.send(peer, Transport::kProbeTag, {}, [under_way] {});
    answer(transport, peer, left - 1, under_way);
  });
}

void ping_again(Transport& transport, Rank peer, int left, double least, const std::function<void(double)>& done) {
  if (left == 0) return done(least);
  transport.receive(peer, Transport::kProbeTag, {}, [=, &transport, watch = Stopwatch()] {
    ping_again(transport, peer, left - 1, std::min(least, watch.seconds()), done);
  });
  transport.send(peer, Transport::kProbeRequestTag, {}, [] {});
}

}  // namespace

std::span<std::byte> ProbeMemory::piece(std::int64_t index, std::int64_t bytes) {
  constexpr std::int64_t kSmallBytes = Transport::kWindow * kChunkBytes;
  if (!memory_) {
    // NOLINTNEXTLINE(*-no-malloc, *-owning-memory): calloc alone gives zeros without touching the pages
    memory_.reset(static_cast<std::byte*>(std::calloc(kSmallBytes + (kLargePlaces * kMostChunkBytes), 1)));
    if (!memory_) throw std::bad_alloc();
  }
  const std::int64_t offset = bytes <= kChunkBytes ? index % Transport::kWindow * kChunkBytes
                                                   : kSmallBytes + (index % kLargePlaces * kMostChunkBytes);
  return {memory_.get() + offset, static_cast<std::size_t>(bytes)};
}

void serve_flow(Transport& transport, Rank peer, ProbeMemory& scratch, const Transport::Callback& done) {
  serve(transport, peer, scratch, finally(done));
}

void pull_flow(Transport& transport, Rank peer, ProbeMemory& scratch, double round_trip_seconds, ProbeTimes times,
               const std::function<void(FlowReading)>& done) {
  std::make_shared<Pull>(transport, peer, scratch, round_trip_seconds, times, done)->go_on();
}

void answer_pings(Transport& transport, Rank peer, const Transport::Callback& done) {
  answer(transport, peer, kPings, finally(done));
}

void ping(Transport& transport, Rank peer, const std::function<void(double)>& done) {
  ping_again(transport, peer, kPings, kUnlimited, done);
}

}  // namespace graft
