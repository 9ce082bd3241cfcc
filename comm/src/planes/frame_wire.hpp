#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "comm/src/planes/plane.hpp"
#include "comm/src/transport/wire.hpp"

namespace graft {

/// A wire over one Plane, for a library that has no tags to poll for. What is waiting for a peer goes into one frame.
///
/// As in MPI, a small message is sent at once and kept until it is received. A large one is offered first, and sent in
/// pieces once it is awaited.
class FrameWire final : public Wire {
 public:
  using Connect = std::function<std::unique_ptr<Plane>(std::span<const int> peers, Plane::Handlers)>;

  /// Collective.
  FrameWire(Rank rank, std::vector<std::string> hosts, const Connect& connect);

  Rank rank() const override { return rank_; }
  const std::vector<std::string>& hosts() const override { return hosts_; }
  void send(Rank peer, int tag, std::span<const std::byte> bytes, Transport::Callback done) override;
  void receive(Rank peer, int tag, std::span<std::byte> bytes, Transport::Callback done) override;
  bool poll(const std::function<void(int)>& heard) override;
  bool is_busy() const override { return under_way_ > 0; }
  void close() override;
  std::unique_ptr<Island> make_island(std::span<const int> ranks) override;

 private:
  enum Kind : std::uint32_t { kMessage, kOffer, kAcceptance, kPiece, kGoodbye };  // NOLINT(performance-enum-size)

  /// A message or a piece is followed by its bytes.
  struct Record {
    Kind kind = kMessage;
    std::int32_t tag = 0;
    std::uint32_t offer = 0;  // its number
    std::uint32_t bytes = 0;
  };

  struct Outgoing {
    Record record;
    std::span<const std::byte> rest;
    Transport::Callback done;
  };

  struct Awaited {
    std::span<std::byte> rest;
    Transport::Callback done;
  };

  /// At most one of them has anything.
  struct Channel {
    std::deque<Awaited> awaited;
    std::deque<std::pair<Record, std::string>> early;
  };

  struct Peer {
    std::deque<Outgoing> urgent;  // notices and acceptances
    std::deque<Outgoing> ordinary;
    std::map<std::uint32_t, Outgoing> offered;
    std::map<std::uint32_t, Awaited> accepted;
    std::deque<std::shared_ptr<const void>> frames;  // that it has not confirmed
    std::uint32_t offers = 0;
    std::uint32_t to_confirm = 0;  // of its frames
    int owed = 0;                  // those of them that had records
    int islands = 0;               // that both are members of, which both make in the same order
    bool has_left = false;
    bool is_lost = false;
  };

  Transport::Callback counted(int tag, Transport::Callback done);
  void take_frame(int peer, std::string_view frame);
  void take(int peer, const Record& record, std::string_view bytes);
  void match(int peer, const Record& record, std::string_view bytes, Awaited awaited);
  void send_frames(int peer);
  void fill(std::string& frame, std::deque<Outgoing>& queue);

  Rank rank_;
  std::vector<std::string> hosts_;
  int window_;  // of frames to each peer
  std::vector<Peer> peers_;
  std::map<std::pair<int, int>, Channel> channels_;  // by peer and tag; all peers share that of the notices
  std::deque<Transport::Callback> finished_;
  std::int64_t under_way_ = 0;
  bool is_closing_ = false;

  std::mutex mutex_;
  std::vector<std::pair<int, std::string>> arrived_;  // an empty frame stands for a broken connection

  std::unique_ptr<Plane> plane_;  // It ends first, since its threads use the rest.
};

}  // namespace graft
