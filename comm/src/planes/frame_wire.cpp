#include "comm/src/planes/frame_wire.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "comm/src/transport/message_island.hpp"
#include "core/src/cluster/cluster.hpp"

namespace graft {
namespace {

constexpr std::size_t kMostUnofferedBytes = 1 << 16;
constexpr std::size_t kFrameBytes = kMostUnofferedBytes + 4096;  // A larger one would get new pages from malloc.
/// Over all peers. Each needs room for the frames that a far link has under way.
constexpr int kFramesUnderWay = 512;

struct FrameHead {
  std::uint32_t bytes = 0;
  std::uint32_t confirmed = 0;  // further frames of the receiver's that have arrived
};

template <class T>
T take_first(std::string_view& bytes) {
  T value;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::pair<int, int> channel_of(int peer, int tag) {
  return {tag == Transport::kNoticeTag ? static_cast<int>(Wire::kAnyPeer) : peer, tag};
}

/// It has tags of its own with each member, above the transport's. Gloo's own collectives would wait for an answer
/// before each message.
class WireIsland final : public MessageIsland {
 public:
  WireIsland(Wire& wire, std::span<const int> ranks, std::vector<int> first_tags)
      : MessageIsland(static_cast<int>(std::ranges::find(ranks, static_cast<int>(wire.rank())) - ranks.begin()),
                      count_of(ranks)),
        wire_(&wire),
        ranks_(ranks.begin(), ranks.end()),
        first_tags_(std::move(first_tags)) {}

 private:
  void send(int member, int tag, std::span<const float> values, Done done) override {
    wire_->send(Rank{ranks_[member]}, first_tags_[member] + tag, std::as_bytes(values), std::move(done));
  }

  void receive(int member, int tag, std::span<float> values, Done done) override {
    wire_->receive(Rank{ranks_[member]}, first_tags_[member] + tag, std::as_writable_bytes(values), std::move(done));
  }

  Wire* wire_;
  std::vector<int> ranks_;
  std::vector<int> first_tags_;  // by member
};

}  // namespace

FrameWire::FrameWire(Rank rank, std::vector<std::string> hosts, const Connect& connect)
    : rank_(rank),
      hosts_(std::move(hosts)),
      window_(std::clamp(kFramesUnderWay / count_of(hosts_), 8, 64)),
      peers_(hosts_.size()) {
  const auto arrive = [this](int peer, std::string frame) {
    const std::scoped_lock lock(mutex_);
    arrived_.emplace_back(peer, std::move(frame));
  };
  const auto received = [arrive](int peer, std::string_view slot) {
    std::string_view head = slot;
    arrive(peer, std::string(slot.substr(0, take_first<FrameHead>(head).bytes)));
  };
  const std::vector<int> others = other_ranks(std::array<int, 1>{rank_}, count_of(hosts_));
  plane_ = connect(others, {received, [arrive](int peer) { arrive(peer, ""); }});
  for (const int peer : others) plane_->expect(peer, (window_ / 2) + 2);  // it leaves as much room for answers
}

Transport::Callback FrameWire::counted(int tag, Transport::Callback done) {
  if (tag == Transport::kNoticeTag) return done;
  ++under_way_;
  return [this, finish = std::move(done)] {
    --under_way_;
    finish();
  };
}

void FrameWire::send(Rank peer, int tag, std::span<const std::byte> bytes, Transport::Callback done) {
  Outgoing message{{kMessage, tag, 0, static_cast<std::uint32_t>(bytes.size())}, bytes, counted(tag, std::move(done))};
  Peer& to = peers_[peer];
  if (peer == rank_) {
    take(peer, message.record, as_text(bytes));
    finished_.push_back(std::move(message.done));
  } else if (bytes.size() <= kMostUnofferedBytes) {
    (tag == Transport::kNoticeTag ? to.urgent : to.ordinary).push_back(std::move(message));
  } else {
    message.record.offer = to.offers++;
    message.record.kind = kOffer;
    to.ordinary.push_back({message.record});
    message.record.kind = kPiece;
    to.offered.emplace(message.record.offer, std::move(message));
  }
}

void FrameWire::receive(Rank peer, int tag, std::span<std::byte> bytes, Transport::Callback done) {
  Awaited awaited{bytes, counted(tag, std::move(done))};
  const auto key = channel_of(peer, tag);
  Channel& channel = channels_[key];
  if (channel.early.empty()) return channel.awaited.push_back(std::move(awaited));
  const auto [record, early] = std::move(channel.early.front());
  channel.early.pop_front();
  if (channel.early.empty()) channels_.erase(key);
  match(peer, record, early, std::move(awaited));
}

void FrameWire::match(int peer, const Record& record, std::string_view bytes, Awaited awaited) {
  if (record.bytes > awaited.rest.size()) throw std::runtime_error("a message is longer than the buffer for it");
  if (record.kind == kMessage) {
    std::ranges::copy(std::as_bytes(std::span(bytes)), awaited.rest.begin());
    return finished_.push_back(std::move(awaited.done));
  }
  peers_[peer].accepted[record.offer] = {awaited.rest.first(record.bytes), std::move(awaited.done)};
  peers_[peer].urgent.push_back({{.kind = kAcceptance, .offer = record.offer}});
}

void FrameWire::take(int peer, const Record& record, std::string_view bytes) {
  Peer& from = peers_[peer];
  if (record.kind == kGoodbye) {
    from.has_left = true;
  } else if (record.kind == kAcceptance) {
    from.ordinary.push_back(std::move(from.offered.extract(record.offer).mapped()));
  } else if (record.kind == kPiece) {
    Awaited& awaited = from.accepted.at(record.offer);
    std::ranges::copy(std::as_bytes(std::span(bytes)), awaited.rest.begin());
    awaited.rest = awaited.rest.subspan(bytes.size());
    if (awaited.rest.empty()) finished_.push_back(std::move(from.accepted.extract(record.offer).mapped().done));
  } else {
    const auto key = channel_of(peer, record.tag);
    Channel& channel = channels_[key];
    if (channel.awaited.empty()) {
      channel.early.emplace_back(record, bytes);
      return;
    }
    Awaited awaited = std::move(channel.awaited.front());
    channel.awaited.pop_front();
    if (channel.awaited.empty()) channels_.erase(key);
    match(peer, record, bytes, std::move(awaited));
  }
}

void FrameWire::take_frame(int peer, std::string_view frame) {
  Peer& from = peers_[peer];
  const auto head = take_first<FrameHead>(frame);
  from.frames.erase(from.frames.begin(), from.frames.begin() + head.confirmed);
  ++from.to_confirm;
  from.owed += frame.empty() ? 0 : 1;
  while (!frame.empty()) {
    const auto record = take_first<Record>(frame);
    const std::size_t bytes = record.kind == kOffer ? 0 : record.bytes;
    take(peer, record, frame.substr(0, bytes));
    frame.remove_prefix(bytes);
  }
}

void FrameWire::fill(std::string& frame, std::deque<Outgoing>& queue) {
  while (!queue.empty()) {
    Outgoing& next = queue.front();
    const std::span<const std::byte> bytes = next.rest.first(std::min(next.rest.size(), kMostUnofferedBytes));
    if (frame.size() + sizeof(Record) + bytes.size() > kFrameBytes) return;
    if (next.record.kind == kPiece) next.record.bytes = bytes.size();
    frame.append(as_text(std::as_bytes(std::span(&next.record, 1)))).append(as_text(bytes));
    next.rest = next.rest.subspan(bytes.size());
    if (!next.rest.empty()) continue;
    if (next.done) finished_.push_back(std::move(next.done));
    queue.pop_front();
  }
}

/// A frame that only confirms others may exceed the window, and asks for no answer.
void FrameWire::send_frames(int peer) {
  for (Peer& to = peers_[peer]; !to.is_lost;) {
    const bool has_records = std::ssize(to.frames) < window_ && (!to.urgent.empty() || !to.ordinary.empty());
    if (!has_records && to.owed < window_ / 4) return;
    std::string frame(sizeof(FrameHead), '\0');
    if (has_records) {
      frame.reserve(kFrameBytes);
      fill(frame, to.urgent);
      fill(frame, to.ordinary);
    }
    const FrameHead head{static_cast<std::uint32_t>(frame.size()), std::exchange(to.to_confirm, 0)};
    std::memcpy(frame.data(), &head, sizeof head);
    to.owed = 0;
    to.frames.push_back(plane_->send(peer, std::move(frame)));
  }
}

bool FrameWire::poll(const std::function<void(int)>& heard) {
  std::unique_lock lock(mutex_);
  const std::vector<std::pair<int, std::string>> arrived = std::exchange(arrived_, {});
  lock.unlock();

  std::string failure;
  for (const auto& [peer, frame] : arrived) {
    if (!frame.empty()) {
      take_frame(peer, frame);
      heard(peer);
    } else if (!std::exchange(peers_[peer].is_lost, true) && !peers_[peer].has_left) {
      failure = fmt::format("the connection to rank {} has closed", peer);
    }
  }
  if (!failure.empty() && !is_closing_) throw std::runtime_error(failure);

  for (int peer = 0; peer < count_of(peers_); ++peer) send_frames(peer);
  const bool moved = !arrived.empty() || !finished_.empty();
  for (std::size_t left = finished_.size(); left > 0; --left) {
    const Transport::Callback done = std::move(finished_.front());
    finished_.pop_front();
    done();
  }
  return moved;
}

/// A rank hangs up once all have said goodbye, so none of them takes that for a loss.
void FrameWire::close() {
  is_closing_ = peers_[rank_].has_left = true;
  for (int peer = 0; peer < count_of(peers_); ++peer) {
    if (peer != rank_) peers_[peer].ordinary.push_back({{kGoodbye}});
  }
  const auto is_done = [](const Peer& peer) { return peer.is_lost || (peer.has_left && peer.ordinary.empty()); };
  while (!std::ranges::all_of(peers_, is_done)) {
    if (!poll([](int) {})) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  plane_.reset();
}

std::unique_ptr<Island> FrameWire::make_island(std::span<const int> ranks) {
  constexpr int kTagsOfEach = Transport::kLastTag + 1;
  std::vector<int> first_tags;
  for (const int peer : ranks) first_tags.push_back(kTagsOfEach * (1 + (peers_[peer].islands++ % kTagsOfEach)));
  return std::make_unique<WireIsland>(*this, ranks, std::move(first_tags));
}

}  // namespace graft
