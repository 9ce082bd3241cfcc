#include "reduction.hpp"

#include <algorithm>

namespace graft {
namespace {

constexpr int kMaxTrees = 8;

class TreeGrower {
 public:
  TreeGrower(const Network& network, double bytes_per_tree)
      : network_(&network), bytes_(bytes_per_tree), load_(network.links().size()) {}

  /// Prim's algorithm, with weights that rise as links fill and as the tree deepens.
  std::vector<int> grow(int size, std::span<const int> ranks, int root) {
    std::vector<int> parents(size, ReductionPlan::kAbsent);
    std::vector<double> delay(size);
    std::vector<int> inside{root};
    parents[root] = ReductionPlan::kRoot;
    while (inside.size() < ranks.size()) {
      double least = kUnlimited;
      std::pair<int, int> best;
      for (const int child : ranks) {
        if (parents[child] != ReductionPlan::kAbsent) continue;
        for (const int parent : inside) {
          const double seconds = delay[parent] + busy_seconds(parent, child) + busy_seconds(child, parent);
          if (seconds >= least) continue;
          least = seconds;
          best = {parent, child};
        }
      }
      const auto [parent, child] = best;
      parents[child] = parent;
      delay[child] = delay[parent] + use(parent, child) + use(child, parent);
      inside.push_back(child);
    }
    return parents;
  }

 private:
  double busy_seconds(int from, int to) const {
    double seconds = network_->latency(from, to);
    for (const int link : network_->path(from, to))
      seconds += (load_[link] + bytes_) / network_->links()[link].bytes_per_second;
    return seconds;
  }

  /// Loads the path, and returns how long it holds up a chunk.
  double use(int from, int to) {
    for (const int link : network_->path(from, to)) load_[link] += bytes_;
    return network_->latency(from, to) + (std::min<double>(bytes_, kChunkBytes) / 2 / network_->bandwidth(from, to));
  }

  const Network* network_;
  double bytes_;
  std::vector<double> load_;
};

}  // namespace

ReductionPlan plan_reduction(const Network& network, int size, std::span<const int> ranks, double bytes) {
  const std::size_t trees = std::min<std::size_t>(ranks.size(), kMaxTrees);
  TreeGrower grower(network, bytes / static_cast<double>(trees));
  ReductionPlan plan;
  for (std::size_t tree = 0; tree < trees; ++tree)
    plan.parents.push_back(grower.grow(size, ranks, ranks[tree * ranks.size() / trees]));
  return plan;
}

}  // namespace graft
