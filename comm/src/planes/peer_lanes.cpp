#include "comm/src/planes/peer_lanes.hpp"

#include <algorithm>

#include "comm/src/transport/countdown.hpp"
#include "comm/src/transport/parts.hpp"
#include "core/src/graph/ids.hpp"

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
/// What a frame spends on each chunk beside its bytes, at most.
constexpr std::int64_t kOverheadBytes = 40;

}  // namespace

void PeerLanes::send(int tag, std::span<const std::byte> bytes, const Transport::Callback& done) {
  const std::size_t count = std::max<std::size_t>(1, (bytes.size() + kChunkBytes - 1) / kChunkBytes);
  const Transport::Callback sent = after_calls(count, done);
  for (std::size_t chunk = 0; chunk < count; ++chunk) {
    waiting_[next_place_] =
        std::make_shared<Chunk>(Chunk{next_place_, tag, part_of(bytes, chunk, count), chunk + 1 == count, sent});
    ++next_place_;
    ++unacknowledged_chunks_;
  }
  dispatch();
}

void PeerLanes::receive(int tag, std::span<std::byte> bytes, const Transport::Callback& done) {
  awaited_[tag].push_back({bytes, done});
  match(tag);
}

void PeerLanes::transmit(int plane, bool wants_answer, Chunks chunks) {
  Lane& lane = lanes_[plane];
  Frame frame{lane.received, wants_answer, lane.window.frames()};
  for (const auto& chunk : chunks) {
    frame.pieces.push_back({chunk->place,
                            chunk->tag,
                            {reinterpret_cast<const char*>(chunk->bytes.data()), chunk->bytes.size()},
                            chunk->is_last});
    lane.bytes_under_way += std::ssize(chunk->bytes);
    waiting_.erase(chunk->place);
  }
  if (wants_answer && lane.awaited++ == 0) lane.quiet_seconds = 0;
  lane.owes_answer = false;
  lane.sent.push_back(
      {hooks_.transmit(plane, serialize(frame)), std::move(chunks), wants_answer, lane.bytes_under_way});
}

/// None if the lane has no room. A frame and its answer take six system calls and several switches of threads, so it
/// waits for room for as many chunks as fill about half the window.
PeerLanes::Chunks PeerLanes::next_frame(const Lane& lane) const {
  if (lane.awaited >= lane.window.frames()) return {};
  const std::int64_t most =
      std::min<std::int64_t>((lane.window.bytes() + kChunkBytes) / 2, Plane::kMostFrameBytes - kOverheadBytes);
  Chunks chunks;
  std::int64_t bytes = 0;
  for (const auto& [place, chunk] : waiting_) {
    const std::int64_t size = std::ssize(chunk->bytes) + kOverheadBytes;
    if (bytes + size > most && bytes > 0) break;
    bytes += size;
    if (lane.bytes_under_way + (bytes / 2) > lane.window.bytes()) return {};
    chunks.push_back(chunk);
  }
  return chunks;
}

/// Each chunk takes the lane with the fewest unacknowledged bytes, among those whose window has room.
void PeerLanes::dispatch() {
  while (!waiting_.empty()) {
    int best = -1;
    Chunks chunks;
    for (int plane = 0; plane < count_of(lanes_); ++plane) {
      const Lane& lane = lanes_[plane];
      if (lane.down || (only_ >= 0 && plane != only_ && !lanes_[only_].down)) continue;
      if (best >= 0 && lane.bytes_under_way >= lanes_[best].bytes_under_way) continue;
      if (Chunks fitting = next_frame(lane); !fitting.empty()) {
        best = plane;
        chunks = std::move(fitting);
      }
    }
    if (best < 0) return;
    transmit(best, true, std::move(chunks));
  }
}

void PeerLanes::on_frame(int plane, Frame frame) {
  Lane& lane = lanes_[plane];
  ++lane.received;
  lane.owes_answer = frame.wants_answer;
  hooks_.expect(plane, frame.most_under_way);
  // Any frame shows that the lane works, since TCP delivers in one direction only while the other works too.
  if (!lane.down && lane.awaited > 0) lane.longest_gap = std::max(lane.longest_gap * kGapMemory, lane.quiet_seconds);
  lane.quiet_seconds = lane.signs_of_life = 0;
  acknowledge(plane, frame.received);
  for (Frame::Piece& piece : frame.pieces) {
    if (piece.place >= expected_place_) early_[piece.place] = std::move(piece);
  }

  while (auto next = early_.extract(expected_place_)) {
    ++expected_place_;
    const int tag = next.mapped().tag;
    unclaimed_[tag].push_back(std::move(next.mapped()));
    match(tag);
  }
  dispatch();
  if (lane.owes_answer) transmit(plane, false);
}

void PeerLanes::acknowledge(int plane, std::int64_t count) {
  Lane& lane = lanes_[plane];
  std::vector<Transport::Callback> finished;
  for (; lane.acknowledged < count; ++lane.acknowledged, lane.sent.pop_front()) {
    const Sent& sent = lane.sent.front();

    lane.awaited -= sent.awaits_answer ? 1 : 0;
    lane.window.learn(sent.chunks.empty() ? 0 : sent.load, sent.age.seconds());
    for (const auto& chunk : sent.chunks) {
      lane.bytes_under_way -= std::ssize(chunk->bytes);
      waiting_.erase(chunk->place);  // if it was to go again
      if (chunk->done) finished.push_back(std::exchange(chunk->done, {}));
    }
  }
  if (lane.awaited == 0) set_down(plane, false);
  unacknowledged_chunks_ -= std::ssize(finished);
  for (const Transport::Callback& done : finished) done();
}

void PeerLanes::match(int tag) {
  const auto take = [&](auto& queues) {
    auto first = std::move(queues[tag].front());
    queues[tag].pop_front();
    if (queues[tag].empty()) queues.erase(tag);
    return first;
  };
  while (awaited_.contains(tag) && unclaimed_.contains(tag)) {
    const Frame::Piece piece = take(unclaimed_);
    std::span<std::byte>& room = awaited_[tag].front().bytes;
    if (piece.bytes.size() > room.size()) throw std::logic_error("a message is longer than its receiver expects");
    std::ranges::copy(std::as_bytes(std::span(piece.bytes)), room.begin());
    room = room.subspan(piece.bytes.size());
    if (piece.is_last) take(awaited_).done();
  }
}

void PeerLanes::send_again(const Lane& lane) {
  for (const Sent& sent : lane.sent) {
    for (const auto& chunk : sent.chunks) {
      if (chunk->done) waiting_[chunk->place] = chunk;
    }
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
    if (lane.awaited == 0 && lane.quiet_seconds >= kProbeSeconds) transmit(plane, true);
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
