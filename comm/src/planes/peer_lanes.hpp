#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "comm/src/planes/lane_window.hpp"
#include "comm/src/planes/plane.hpp"
#include "comm/src/transport/transport.hpp"
#include "core/src/util/stopwatch.hpp"

namespace graft {

/// A *lane* is the connection to one peer on one plane. Every frame says how many its sender has had on that lane. A
/// chunk also has its place in the peer's stream, so the receiver restores the order and drops what it gets twice.
struct Frame {
  struct Piece {
    std::int64_t place = 0;
    std::int32_t tag = 0;
    std::string bytes;
    bool is_last = true;  // of its message
  };

  std::int64_t received = 0;
  bool wants_answer = false;
  std::int32_t most_under_way = 0;  // of the sender's frames, from now on
  std::vector<Piece> pieces;        // none in a probe, or in a bare answer
};

void fields(auto& archive, MaybeConst<Frame::Piece> auto& self) {
  archive(self.place, self.tag, self.bytes, self.is_last);
}
void fields(auto& archive, MaybeConst<Frame> auto& self) {
  archive(self.received, self.wants_answer, self.most_under_way, self.pieces);
}

/// One reliable stream of chunks to and from a peer, over its lanes. The progress thread's.
///
/// A lane is *down* when it owes an answer and stays silent while the peer keeps answering on the control network, so a
/// slow or frozen peer is no alarm. Its chunks then go again on the others. It keeps its connection, and is up again
/// once TCP has got the old frames through. Idle lanes are probed, so all lanes of a dead plane go down together.
class PeerLanes {
 public:
  struct Hooks {
    std::function<std::shared_ptr<const void>(int plane, std::string frame)> transmit;
    std::function<void()> ask_if_alive;
    std::function<void(int plane, bool down)> changed;
    std::function<void(int plane, int frames)> expect;
  };

  static constexpr double kTickSeconds = 0.1;

  PeerLanes(int planes, Hooks hooks) : lanes_(planes), hooks_(std::move(hooks)) {}

  /// `done` runs when the peer has them.
  void send(int tag, std::span<const std::byte> bytes, const Transport::Callback& done);
  void receive(int tag, std::span<std::byte> bytes, const Transport::Callback& done);
  void use_only(int plane) { only_ = plane; }

  void on_frame(int plane, Frame frame);
  void on_alive();
  /// The plane has a new connection, on which counting starts again.
  void on_reconnected(int plane);
  void tick();

  bool is_idle() const { return unacknowledged_chunks_ == 0; }
  /// For how long chunks have been waiting with every lane down.
  double blocked_seconds() const { return blocked_seconds_; }

 private:
  struct Chunk {
    std::int64_t place = 0;
    int tag = 0;
    std::span<const std::byte> bytes;
    bool is_last = true;
    Transport::Callback done;  // empty once it has run
  };

  using Chunks = std::vector<std::shared_ptr<Chunk>>;

  struct Sent {
    std::shared_ptr<const void> held;
    Chunks chunks;
    bool awaits_answer = false;
    std::int64_t load = 0;  // the lane's bytes under way, with these
    Stopwatch age;
  };

  struct Lane {
    std::deque<Sent> sent;  // not acknowledged yet
    std::int64_t acknowledged = 0;
    std::int64_t received = 0;
    std::int64_t bytes_under_way = 0;
    int awaited = 0;  // frames that the peer will answer
    LaneWindow window;
    double longest_gap = 0;    // of late, between frames
    double quiet_seconds = 0;  // since the last frame, or since an answer was first awaited
    int signs_of_life = 0;     // that the peer has given meanwhile
    bool owes_answer = false;
    bool down = false;
  };

  struct Awaited {
    std::span<std::byte> bytes;  // the room that is left
    Transport::Callback done;
  };

  void transmit(int plane, bool wants_answer, Chunks chunks = {});
  Chunks next_frame(const Lane& lane) const;
  void dispatch();
  void acknowledge(int plane, std::int64_t count);
  void send_again(const Lane& lane);
  void set_down(int plane, bool down);
  void match(int tag);

  std::vector<Lane> lanes_;
  Hooks hooks_;
  int only_ = -1;

  std::map<std::int64_t, std::shared_ptr<Chunk>> waiting_;  // by place
  std::int64_t next_place_ = 0;
  std::int64_t unacknowledged_chunks_ = 0;
  std::optional<double> until_asking_ = 0;  // none while a question is out
  double blocked_seconds_ = 0;

  std::int64_t expected_place_ = 0;
  std::map<std::int64_t, Frame::Piece> early_;
  std::map<int, std::deque<Frame::Piece>> unclaimed_;  // by tag
  std::map<int, std::deque<Awaited>> awaited_;
};

}  // namespace graft
