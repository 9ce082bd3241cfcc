#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>
#include <thread>
#include <vector>

#include "comm/src/planes/peer_lanes.hpp"
#include "comm/src/planes/plane_options.hpp"
#include "core/src/util/worker.hpp"

namespace graft {

/// A rank's planes, and its lanes to the peers on other hosts. Unless it says otherwise, it is the progress thread's.
///
/// A connection that breaks, as TCP's does after a quarter of an hour without an answer, cannot heal. All ranks then
/// connect that plane's group anew, until all succeed. Each attempt is a *generation*.
class PlaneConnections : public std::enable_shared_from_this<PlaneConnections> {
 public:
  PlaneConnections(Transport& base, PlaneOptions options);

  /// These three are for the thread that owns the transport; the first is collective.
  void open();
  void wait_until_idle();
  void close();

  /// For any thread.
  bool reaches(int peer) const { return options_.hosts[peer] != options_.hosts[base_->rank()]; }
  /// For any thread: runs `task` on the progress thread, if this is still open then.
  void later(std::function<void(PlaneConnections&)> task);

  PeerLanes& lanes(int peer) { return peers_.at(peer); }
  void use_only(int plane);

 private:
  struct Connection {
    std::shared_ptr<Plane> plane;
    int generation = -1;
    int attempted = 0;  // the latest generation
    bool connecting = true;
    bool broken = false;
    Stopwatch since_attempt;
    std::multimap<int, std::pair<int, Frame>> early;  // of generations that this rank has not taken up yet
    std::set<std::pair<int, int>> lanes_down;         // on rank 0: of all ranks
  };

  /// On any thread; it blocks. Null if any rank failed.
  std::shared_ptr<Plane> connect(int plane, int generation, double seconds);
  void adopt(int plane, int generation, std::shared_ptr<Plane> connected);
  void reconnect(int plane, int generation);
  void on_frame(int plane, int generation, int peer, Frame frame);
  void on_change(int reporter, int plane, int peer, bool down);
  void tick();

  void listen(const std::string& subject, void (*heard)(PlaneConnections&, int peer, std::span<const int> numbers));
  void notify(int peer, const std::string& subject, const std::vector<int>& numbers = {});

  Transport* base_;
  PlaneOptions options_;
  std::string topic_;
  std::vector<int> remote_;
  std::map<int, PeerLanes> peers_;
  std::vector<Connection> connections_;
  bool leaving_ = false;
  bool closed_ = false;
  std::stop_source closing_;
  std::atomic<bool> tick_is_queued_ = false;
  std::unique_ptr<Worker> connector_ = std::make_unique<Worker>();
  std::jthread ticker_;
};

}  // namespace graft
