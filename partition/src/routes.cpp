#include "routes.hpp"

#include <utility>

#include "cost_model.hpp"

namespace graft {

Routes::Routes(const Cluster& cluster, const Network& network, std::span<const int> relays)
    : ranks_(cluster.size()), next_(at(ranks_, 0)), seconds_(at(ranks_, 0)) {
  // A detour has to win clearly, or noise in the measurements would add hops.
  constexpr double kDetourGain = 0.8;
  for (int from = 0; from < ranks_; ++from) {
    for (int to = 0; to < ranks_; ++to) {
      next_[at(from, to)] = to;
      if (from == to) continue;
      seconds_[at(from, to)] = (1 / network.bandwidth(from, to)) + kMessageWork.seconds_on(cluster.ranks[from]) +
                               kMessageWork.seconds_on(cluster.ranks[to]);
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
          changed = true;
        }
      }
    }
  }
}

}  // namespace graft
