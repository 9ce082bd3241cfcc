#include "partition/src/migration/routes.hpp"

#include <algorithm>
#include <utility>

#include "partition/src/cost/cost_model.hpp"

namespace graft {

Routes::Routes(const Cluster& cluster, const Network& network, std::span<const int> relays)
    : ranks_(cluster.size()), fabric_(network.fabric()), forwards_(ranks_) {
  for (const RankSpec& rank : cluster.ranks) handling_.push_back(kMessageWork.seconds_on(rank));
  for (const int rank : relays) forwards_[rank] = true;
  if (fabric_ == nullptr) {
    find_shortest(network, relays);
  } else {
    has_detours_ = std::ranges::any_of(relays, [&](int to) { return next_in_fabric(relays.front(), to) != to; });
  }
}

int Routes::next_in_fabric(int from, int to) const {
  const int via = fabric_->on_rail_of(from, to);
  return forwards_[via] ? via : to;
}

double Routes::seconds_in_fabric(int from, int to) const {
  if (from == to) return 0;
  const int via = next_in_fabric(from, to);
  return (1 / fabric_->sustained_bytes(fabric_->tier(from, via))) + handling_[from] + handling_[via] +
         seconds_in_fabric(via, to);
}

void Routes::find_shortest(const Network& network, std::span<const int> relays) {
  next_.resize(at(ranks_, 0));
  seconds_.resize(next_.size());
  // A detour has to win clearly, or noise in the measurements would add hops.
  constexpr double kDetourGain = 0.8;
  for (int from = 0; from < ranks_; ++from) {
    for (int to = 0; to < ranks_; ++to) {
      next_[at(from, to)] = to;
      if (from == to) continue;
      seconds_[at(from, to)] = (1 / network.bandwidth(from, to)) + handling_[from] + handling_[to];
    }
  }

  // Bellman-Ford towards each destination: a rank's next hop is always nearer than the rank, so no route loops.
  const std::vector<double> direct = seconds_;
  for (int to = 0; to < ranks_; ++to) {
    for (bool changed = true; std::exchange(changed, false);) {
      for (int from = 0; from < ranks_; ++from) {
        for (std::size_t i = 0; i < relays.size(); ++i) {
          const int via = relays[(i + from) % relays.size()];  // so that equal detours spread over the relays
          const double seconds = direct[at(from, via)] + seconds_[at(via, to)];
          if (via == from || seconds >= kDetourGain * seconds_[at(from, to)]) continue;
          seconds_[at(from, to)] = seconds;
          next_[at(from, to)] = via;
          changed = has_detours_ = true;
        }
      }
    }
  }
}

}  // namespace graft
