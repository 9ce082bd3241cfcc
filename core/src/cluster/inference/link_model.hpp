#pragma once

#include <functional>

#include "core/src/cluster/inference/shared_link.hpp"

namespace graft::inference {

/// The fewest links that explain the sightings. A flow takes all it can, so some link on its path is full, or else its
/// pair has a limit of its own.
class LinkModel {
 public:
  /// Whether an uplink is still worth supposing, though no flow has been seen to slow another on it.
  using IsOpen = std::function<bool(const SharedLink&)>;

  /// `cables` are sets of hosts that are known to have an uplink, whether or not it limits anything. `hints` are
  /// sets that are worth trying, as those of the model before.
  LinkModel(const Measurements& measurements, std::span<const HostSet> cables, std::span<const HostSet> hints,
            IsOpen is_open);

  /// Each host's NIC out and in, and then the others.
  std::span<const SharedLink> links() const { return links_; }
  static int nic_out(int host) { return 2 * host; }
  static int nic_in(int host) { return (2 * host) + 1; }
  /// The indices of the links that carry a flow.
  std::vector<int> path(RankPair pair) const;
  /// What the shared links allow a flow that is alone, all of them or all but one.
  double allowed_rate(RankPair pair, int apart_from = -1) const;

  /// How often the pair fell clearly short of that with no link full.
  int shortfalls(RankPair pair) const { return shortfalls_[pair]; }
  bool is_slow_pair(RankPair pair) const { return shortfalls_[pair] >= 2 && own_limits_[pair] > 0; }
  /// The rate of a flow that is alone, its pair's own limit included.
  double lone_rate(RankPair pair) const { return is_slow_pair(pair) ? own_limits_[pair] : allowed_rate(pair); }
  /// Whether the pair has come near enough to its allowed rate to have no limit of its own.
  bool is_cleared(RankPair pair) const;

 private:
  /// What speaks for a link, the weightiest first.
  struct Merit {
    int explained = 0;
    bool is_uplink = false;
    bool has_slowed = false;
    int times_full = 0;
    std::size_t pairs_across = 0;

    auto operator<=>(const Merit&) const = default;
  };

  void add(SharedLink link);
  void add_uplinks(std::span<const HostSet> hints);
  Merit merit_of(const SharedLink& link, std::span<const int> unexplained) const;
  bool nests(const SharedLink& uplink) const;
  void draw_conclusions();

  const Measurements* measurements_;
  IsOpen is_open_;
  std::vector<SharedLink> links_;
  std::vector<int> explanations_;  // by sighting: how many links explain it
  PairTable<int> shortfalls_;
  PairTable<double> own_limits_;  // the best of its shortfalls that were timed for long enough
};

}  // namespace graft::inference
