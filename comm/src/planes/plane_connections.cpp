#include "comm/src/planes/plane_connections.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "comm/src/transport/control.hpp"
#include "comm/src/transport/rendezvous.hpp"
#include "core/src/graph/ids.hpp"

namespace graft {
namespace {

constexpr double kRetrySeconds = 5;
/// Longer than Gloo tries to connect.
constexpr double kReconnectingSeconds = 45;

}  // namespace

PlaneConnections::PlaneConnections(Transport& base, PlaneOptions options)
    : base_(&base), options_(std::move(options)), topic_(base.new_topic()), connections_(options_.names.size()) {
  for (const Rank peer : ranks_between(0, base.size())) {
    if (!reaches(peer)) continue;
    remote_.push_back(peer);
    const PeerLanes::Hooks hooks{
        [this, peer](int plane, std::string frame) { return connections_[plane].plane->send(peer, std::move(frame)); },
        [this, peer] { notify(peer, "alive?"); },
        [this, peer](int plane, bool down) {
          if (!leaving_) notify(0, "change", {plane, peer, down ? 1 : 0});
        },
        [this, peer](int plane, int frames) { connections_[plane].plane->expect(peer, frames); }};
    peers_.try_emplace(peer, count_of(connections_), hooks);
  }
}

void PlaneConnections::later(std::function<void(PlaneConnections&)> task) {
  base_->post([weak = weak_from_this(), run = std::move(task)] {
    if (const auto self = weak.lock(); self && !self->closed_) run(*self);
  });
}

void PlaneConnections::listen(const std::string& subject, void (*heard)(PlaneConnections&, int, std::span<const int>)) {
  base_->listen(topic_ + subject, [weak = weak_from_this(), heard](int peer, const std::string& text) {
    if (const auto self = weak.lock(); self && !self->closed_) heard(*self, peer, deserialize<std::vector<int>>(text));
  });
}

void PlaneConnections::notify(int peer, const std::string& subject, const std::vector<int>& numbers) {
  base_->notify(Rank{peer}, topic_ + subject, serialize(numbers));
}

std::shared_ptr<Plane> PlaneConnections::connect(int plane, int generation, double seconds) {
  const auto rendezvous = meet(*base_, fmt::format("{} plane {} generation {}", topic_, plane, generation),
                               other_ranks({}, base_->size()), seconds, closing_.get_token());
  const Plane::Handlers handlers{[=, this](int peer, std::string_view bytes) {
                                   later([=, frame = deserialize<Frame>(bytes)](PlaneConnections& self) mutable {
                                     self.on_frame(plane, generation, peer, std::move(frame));
                                   });
                                 },
                                 [=, this](int) {
                                   later([=](PlaneConnections& self) {
                                     self.connections_[plane].broken |=
                                         self.connections_[plane].generation == generation;
                                   });
                                 }};
  std::shared_ptr<Plane> connected;
  try {
    connected = options_.factory(rendezvous, options_.addresses[plane], remote_, handlers);
  } catch (const std::exception& error) {
    spdlog::debug("plane {}: {}", options_.names[plane], error.what());
  }

  rendezvous->set(fmt::format("outcome {}", base_->rank()), connected ? "connected" : "failed");
  for (const Rank rank : ranks_between(0, base_->size())) {
    if (rendezvous->get(fmt::format("outcome {}", rank)) != "connected") return nullptr;
  }
  return connected;
}

void PlaneConnections::open() {
  if (remote_.empty()) return;  // on one host the planes would carry nothing, and only listen
  std::vector<std::shared_ptr<Plane>> planes;
  for (int plane = 0; plane < count_of(connections_); ++plane) {
    planes.push_back(connect(plane, 0, std::max(kReconnectingSeconds, options_.timeout_seconds)));
    if (planes.back()) continue;
    throw AgreedError(
        fmt::format("not all ranks reach each other on the plane {}; check its cables and firewall, or take "
                    "it out of comm.planes",
                    options_.names[plane]),
        kFailureStatus);
  }

  on_progress_thread(*base_, [&] {
    for (int plane = 0; plane < count_of(planes); ++plane) adopt(plane, 0, planes[plane]);
  });
  using Numbers = std::span<const int>;
  listen("alive?", [](PlaneConnections& self, int peer, Numbers) { self.notify(peer, "alive"); });
  listen("alive", [](PlaneConnections& self, int peer, Numbers) { self.lanes(peer).on_alive(); });
  listen("change",
         [](PlaneConnections& self, int peer, Numbers of) { self.on_change(peer, of[0], of[1], of[2] != 0); });
  listen("reconnect", [](PlaneConnections& self, int, Numbers of) { self.reconnect(of[0], of[1]); });
  ticker_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::duration<double>(PeerLanes::kTickSeconds));
      if (!tick_is_queued_.exchange(true)) later(&PlaneConnections::tick);
    }
  });
}

void PlaneConnections::wait_until_idle() {
  const auto look = [&] {
    leaving_ = std::ranges::all_of(peers_, [](const auto& peer) { return peer.second.is_idle(); });
  };
  for (bool idle = false; !idle; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    on_progress_thread(*base_, [&] {
      look();
      idle = leaving_;
    });
  }
}

void PlaneConnections::close() {
  on_progress_thread(*base_, [this] { closed_ = true; });
  closing_.request_stop();
  ticker_ = {};
  connector_.reset();
  connections_.clear();                                    // before the frames that the planes may still be sending
  on_progress_thread(*base_, [this] { peers_.clear(); });  // their callbacks may hold an island
}

void PlaneConnections::use_only(int plane) {
  for (auto& [peer, to_peer] : peers_) to_peer.use_only(plane);
}

void PlaneConnections::adopt(int plane, int generation, std::shared_ptr<Plane> connected) {
  Connection& connection = connections_[plane];
  connection.connecting = false;
  connection.since_attempt = {};
  if (!connected) return;
  connection.plane = std::move(connected);
  connection.generation = generation;
  connection.broken = false;
  for (auto& [peer, to_peer] : peers_) to_peer.on_reconnected(plane);
  for (auto& [of, arrival] : std::exchange(connection.early, {}))
    on_frame(plane, of, arrival.first, std::move(arrival.second));
}

void PlaneConnections::reconnect(int plane, int generation) {
  Connection& connection = connections_[plane];
  if (generation <= connection.attempted || leaving_) return;
  connection.attempted = generation;
  connection.connecting = true;
  connector_->post([=, this] {
    if (closing_.stop_requested()) return;
    std::shared_ptr<Plane> connected;
    try {
      connected = connect(plane, generation, kReconnectingSeconds);
    } catch (const std::exception& error) {
      spdlog::debug("plane {}: {}", options_.names[plane], error.what());  // a rank has left, or is lost
    }
    on_progress_thread(*base_, [&] {
      if (!closed_) adopt(plane, generation, std::move(connected));
    });
  });
}

void PlaneConnections::on_frame(int plane, int generation, int peer, Frame frame) {
  Connection& connection = connections_[plane];
  if (generation == connection.generation) {
    lanes(peer).on_frame(plane, std::move(frame));
  } else if (generation > connection.generation) {
    connection.early.emplace(generation, std::pair(peer, std::move(frame)));
  }
}

/// Rank 0 speaks when a plane's first lane goes down, and when its last is up again.
void PlaneConnections::on_change(int reporter, int plane, int peer, bool down) {
  std::set<std::pair<int, int>>& lanes_down = connections_[plane].lanes_down;
  const bool was_whole = lanes_down.empty();
  if (down) {
    lanes_down.emplace(reporter, peer);
  } else {
    lanes_down.erase({reporter, peer});
  }

  if (was_whole == lanes_down.empty()) return;
  if (down) {
    spdlog::warn("the plane {} is down between rank {} on {} and rank {} on {}; its traffic takes the other planes",
                 options_.names[plane], reporter, options_.hosts[reporter], peer, options_.hosts[peer]);
  } else {
    spdlog::info("the plane {} is back", options_.names[plane]);
  }
}

void PlaneConnections::tick() {
  tick_is_queued_ = false;
  for (int plane = 0; plane < count_of(connections_); ++plane) {
    const Connection& connection = connections_[plane];
    if (!connection.broken || connection.connecting || leaving_ || connection.since_attempt.seconds() < kRetrySeconds)
      continue;
    const int generation = connection.attempted + 1;
    for (const Rank rank : ranks_between(0, base_->size())) notify(rank, "reconnect", {plane, generation});
    reconnect(plane, generation);
  }

  // Taking the lanes down, and ending the job, fit into the timeout too.
  const double patience = std::max(1.0, options_.timeout_seconds - 8);
  for (auto& [peer, to_peer] : peers_) {
    to_peer.tick();
    if (to_peer.blocked_seconds() < patience) continue;
    throw std::runtime_error(
        fmt::format("every plane to rank {} on {} is down; repair one, and go on with train.resume=true", peer,
                    options_.hosts[peer]));
  }
}

}  // namespace graft
