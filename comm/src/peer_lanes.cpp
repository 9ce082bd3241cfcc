#include "peer_lanes.hpp"

#include <algorithm>

#include <graft/core/ids.hpp>

namespace graft {
namespace {

constexpr double kProbeSeconds = 0.5;
/// After this silence the peer is asked, at these intervals, whether it is alive; so many answers take a lane down.
constexpr double kSuspicionSeconds = 1;
constexpr double kAskingSeconds = 0.4;
constexpr int kSignsOfLife = 5;
/// A lane that has lately been slow to answer gets this many times its longest gap on top.
constexpr double kPatience = 3;
constexpr double kGapMemory = 0.98;
/// A lane's window grows until its frames queue for this long, which keeps a slow lane from holding up the stream.
constexpr double kQueueSeconds = 0.03;

}  // namespace

void PeerLanes::send(int tag, std::span<const std::byte> bytes, Transport::Callback done) {
  waiting_[next_place_] = std::make_shared<Chunk>(Chunk{next_place_, tag, bytes, std::move(done)});
  ++next_place_;
  ++unacknowledged_chunks_;
  dispatch();
}

void PeerLanes::receive(int tag, std::span<std::byte> bytes, Transport::Callback done) {
  awaited_[tag].push_back({bytes, std::move(done)});
  match(tag);
}

void PeerLanes::transmit(int plane, Frame::Kind kind, const std::shared_ptr<Chunk>& chunk) {
  Lane& lane = lanes_[plane];
  Frame frame{kind, lane.received};
  if (chunk) {
    frame = {kind,
             lane.received,
             chunk->place,
             chunk->tag,
             {reinterpret_cast<const char*>(chunk->bytes.data()), chunk->bytes.size()}};
    lane.bytes_under_way += std::ssize(chunk->bytes);
  }
  const bool awaits_answer = kind != Frame::kAcknowledgement;
  if (awaits_answer && lane.awaited++ == 0) lane.quiet_seconds = 0;
  lane.owes_answer = false;
  lane.sent.push_back({hooks_.transmit(plane, serialize(frame)), chunk, awaits_answer});
}

/// Each chunk takes the lane with the fewest unacknowledged bytes, among those whose window has room.
void PeerLanes::dispatch() {
  while (!waiting_.empty()) {
    int best = -1;
    for (int plane = 0; plane < count_of(lanes_); ++plane) {
      const Lane& lane = lanes_[plane];
      const bool has_room =
          lane.bytes_under_way < lane.window * kChunkBytes && lane.awaited < Plane::kMostFramesUnderWay;
      if (lane.down || !has_room || (only_ >= 0 && plane != only_ && !lanes_[only_].down)) continue;
      if (best < 0 || lane.bytes_under_way < lanes_[best].bytes_under_way) best = plane;
    }
    if (best < 0) return;
    const std::shared_ptr<Chunk> chunk = waiting_.extract(waiting_.begin()).mapped();
    if (chunk->done) transmit(best, Frame::kChunk, chunk);
  }
}

void PeerLanes::on_frame(int plane, Frame frame) {
  Lane& lane = lanes_[plane];
  ++lane.received;
  lane.owes_answer = frame.kind != Frame::kAcknowledgement;
  acknowledge(plane, frame.received);
  if (frame.kind == Frame::kChunk && frame.place >= expected_place_) early_[frame.place] = std::move(frame);
  while (auto next = early_.extract(expected_place_)) {
    ++expected_place_;
    unclaimed_[next.mapped().tag].push_back(std::move(next.mapped().bytes));
    match(next.mapped().tag);
  }
  dispatch();
  if (lane.owes_answer) transmit(plane, Frame::kAcknowledgement);
}

void PeerLanes::acknowledge(int plane, std::int64_t count) {
  Lane& lane = lanes_[plane];
  std::vector<Transport::Callback> finished;
  for (; lane.acknowledged < count; ++lane.acknowledged, lane.sent.pop_front()) {
    const Sent& sent = lane.sent.front();
    if (!lane.down && sent.awaits_answer)
      lane.longest_gap = std::max(lane.longest_gap * kGapMemory, lane.quiet_seconds);
    lane.awaited -= sent.awaits_answer ? 1 : 0;
    lane.quiet_seconds = lane.signs_of_life = 0;
    lane.least_round_trip = std::min(lane.least_round_trip, sent.age.seconds());
    if (!sent.chunk) continue;
    const bool queued = sent.age.seconds() > lane.least_round_trip + kQueueSeconds;
    lane.window = std::clamp(lane.window + (queued ? -1 : 1), 2, Plane::kMostFramesUnderWay);
    lane.bytes_under_way -= std::ssize(sent.chunk->bytes);
    if (sent.chunk->done) finished.push_back(std::exchange(sent.chunk->done, {}));
  }
  if (lane.awaited == 0) set_down(plane, false);
  unacknowledged_chunks_ -= std::ssize(finished);
  for (const Transport::Callback& done : finished) done();
}

void PeerLanes::match(int tag) {
  if (!awaited_.contains(tag) || !unclaimed_.contains(tag)) return;
  const auto take = [&](auto& queues) {
    auto first = std::move(queues[tag].front());
    queues[tag].pop_front();
    if (queues[tag].empty()) queues.erase(tag);
    return first;
  };
  const Awaited awaited = take(awaited_);
  const std::string bytes = take(unclaimed_);
  if (bytes.size() != awaited.bytes.size())
    throw std::logic_error("a message has another size than its receiver expects");
  std::ranges::copy(std::as_bytes(std::span(bytes)), awaited.bytes.begin());
  awaited.done();
}

void PeerLanes::send_again(const Lane& lane) {
  for (const Sent& sent : lane.sent) {
    if (sent.chunk && sent.chunk->done) waiting_[sent.chunk->place] = sent.chunk;
  }
}

void PeerLanes::set_down(int plane, bool down) {
  if (std::exchange(lanes_[plane].down, down) != down) hooks_.changed(plane, down);
}

void PeerLanes::on_alive() {
  until_asking_ = kAskingSeconds;
  for (int plane = 0; plane < count_of(lanes_); ++plane) {
    Lane& lane = lanes_[plane];
    if (lane.down || lane.awaited == 0 || lane.quiet_seconds < kSuspicionSeconds) continue;
    if (++lane.signs_of_life <
        kSignsOfLife + (kPatience * std::max(0.0, lane.longest_gap - kProbeSeconds) / kAskingSeconds))
      continue;
    set_down(plane, true);
    send_again(lane);
  }
  dispatch();
}

void PeerLanes::on_reconnected(int plane) {
  send_again(lanes_[plane]);
  set_down(plane, false);
  lanes_[plane] = {};
  dispatch();
}

void PeerLanes::tick() {
  bool suspicious = false;
  for (int plane = 0; plane < count_of(lanes_); ++plane) {
    Lane& lane = lanes_[plane];
    lane.quiet_seconds += kTickSeconds;
    if (lane.awaited == 0 && lane.quiet_seconds >= kProbeSeconds) transmit(plane, Frame::kProbe);
    suspicious = suspicious || (!lane.down && lane.quiet_seconds >= kSuspicionSeconds);
  }
  if (until_asking_) *until_asking_ -= kTickSeconds;
  if (until_asking_ && *until_asking_ < kTickSeconds / 2 && suspicious) {
    until_asking_.reset();
    hooks_.ask_if_alive();
  }
  blocked_seconds_ = !is_idle() && std::ranges::all_of(lanes_, &Lane::down) ? blocked_seconds_ + kTickSeconds : 0;
}

}  // namespace graft
