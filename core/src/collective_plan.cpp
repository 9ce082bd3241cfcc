#include <graft/core/collective_plan.hpp>

#include <algorithm>
#include <map>

#include <graft/core/ids.hpp>
#include <graft/core/resource_tree.hpp>

namespace graft {
namespace {

using Islands = std::vector<std::vector<int>>;

/// Whether all pairs have about the same rate and as many links, as a native library takes for granted.
bool is_uniform(const Network& network, std::span<const int> ranks) {
  constexpr double kMostRatio = 4;
  double least = kUnlimited;
  double most = 0;
  for (const int from : ranks) {
    for (const int to : ranks) {
      if (from == to) continue;
      if (network.path(from, to).size() != network.path(ranks[0], ranks[1]).size()) return false;
      least = std::min(least, network.bandwidth(from, to));
      most = std::max(most, network.bandwidth(from, to));
    }
  }
  return most <= kMostRatio * least;
}

void find_islands(const Cluster& cluster, const Network& network, const Group& group, IslandReach reach,
                  Islands& islands) {
  if (!std::ranges::all_of(group.children, [](const Group& child) { return child.children.empty(); })) {
    for (const Group& child : group.children) find_islands(cluster, network, child, reach, islands);
    return;
  }
  std::map<std::pair<std::string, std::string>, std::vector<int>> alike;
  for (const int rank : group.ranks) {
    const RankSpec& spec = cluster.ranks[rank];
    const bool alone = reach == IslandReach::rank || (reach == IslandReach::host && spec.host.empty());
    alike[{alone ? std::to_string(rank) : spec.device, reach == IslandReach::host ? spec.host : ""}].push_back(rank);
  }
  for (const auto& [kind, ranks] : alike) {
    if (is_uniform(network, ranks)) {
      islands.push_back(ranks);
    } else {
      for (const int rank : ranks) islands.push_back({rank});
    }
  }
}

class TreeGrower {
 public:
  TreeGrower(const Network& network, const Islands& islands, double bytes_per_tree)
      : network_(&network), islands_(&islands), bytes_(bytes_per_tree), load_(network.links().size()) {}

  /// Prim's algorithm, with weights that rise as links fill and as the tree deepens. Many islands join in their order,
  /// which takes a square and not a cube of their number.
  CollectivePlan::Tree grow(int root) {
    constexpr int kMostToChooseFrom = 64;
    const int count = count_of(*islands_);
    CollectivePlan::Tree tree{std::vector(count, -1), std::vector(count, CollectivePlan::kRoot)};
    std::vector<double> delay(count);
    std::vector<int> inside{root};
    tree.borders[root] = least_busy(root);
    while (count_of(inside) < count) {
      Edge best;
      for (int child = 0; child < count; ++child) {
        if (tree.borders[child] >= 0 || (count > kMostToChooseFrom && child != (inside.back() + 1) % count)) continue;
        for (const int border : (*islands_)[child]) {
          for (const int parent : inside) {
            const double seconds = delay[parent] + busy_seconds(tree.borders[parent], border);
            if (seconds < best.seconds) best = {seconds, parent, child, border};
          }
        }
      }
      tree.parents[best.child] = best.parent;
      tree.borders[best.child] = best.border;
      delay[best.child] = delay[best.parent] + use(tree.borders[best.parent], best.border) +
                          use(best.border, tree.borders[best.parent]);
      inside.push_back(best.child);
    }
    return tree;
  }

 private:
  struct Edge {
    double seconds = kUnlimited;
    int parent = 0;
    int child = 0;
    int border = 0;
  };

  int least_busy(int island) const {
    if (islands_->size() == 1) return islands_->front().front();
    const std::vector<int>& neighbours = (*islands_)[(island + 1) % islands_->size()];
    return std::ranges::min((*islands_)[island], {}, [&](int rank) {
      double least = kUnlimited;
      for (const int neighbour : neighbours) least = std::min(least, busy_seconds(rank, neighbour));
      return least;
    });
  }

  double busy_seconds(int a, int b) const {
    double seconds = 0;
    for (const auto& [from, to] : {std::pair(a, b), std::pair(b, a)}) {
      seconds += network_->latency(from, to);
      for (const auto& [link, share] : network_->path(from, to))
        seconds += share * (load_[link] + (share * bytes_)) / network_->links()[link].bytes_per_second;
    }
    return seconds;
  }

  /// Loads the path, and returns how long it holds up a chunk.
  double use(int from, int to) {
    for (const auto& [link, share] : network_->path(from, to)) load_[link] += share * bytes_;
    return network_->latency(from, to) + (std::min<double>(bytes_, kChunkBytes) / 2 / network_->bandwidth(from, to));
  }

  const Network* network_;
  const Islands* islands_;
  double bytes_;
  std::vector<double> load_;
};

/// A GPU's copy, or a message from its memory, takes microseconds to start, in which a fast link moves a whole chunk.
std::int64_t choose_chunk_bytes(const Cluster& cluster, const Network& network, std::span<const int> ranks) {
  constexpr double kFast = 8000 * kBytesPerMbit;
  constexpr std::int64_t kLargeChunkBytes = 1 << 20;
  const bool fast = std::ranges::all_of(ranks, [&](int rank) {
    return cluster.ranks[rank].device == "cuda" && (rank == ranks[0] || network.bandwidth(ranks[0], rank) >= kFast);
  });
  return fast ? kLargeChunkBytes : kChunkBytes;
}

}  // namespace

int CollectivePlan::island_of(int rank) const {
  const auto found =
      std::ranges::find_if(islands, [&](const auto& members) { return std::ranges::binary_search(members, rank); });
  return found == islands.end() ? -1 : static_cast<int>(found - islands.begin());
}

std::vector<int> CollectivePlan::ranks() const {
  std::vector<int> all;
  for (const std::vector<int>& members : islands) all.insert(all.end(), members.begin(), members.end());
  std::ranges::sort(all);
  return all;
}

bool CollectivePlan::goes_direct(double bytes) const {
  constexpr double kMostBytesOut = 4096;
  constexpr std::size_t kMostIslands = 16;
  return islands.size() <= kMostIslands && bytes * static_cast<double>(islands.size() - 1) <= kMostBytesOut;
}

std::vector<CollectivePlan::Tree> grow_trees(const Network& network, const Islands& islands, double bytes) {
  constexpr int kTrees = 8;
  const int count = count_of(islands);
  const bool all_alone = std::ranges::all_of(islands, [](const auto& members) { return members.size() == 1; });
  // Few islands are each the root equally often.
  const int trees = count > kTrees ? kTrees : (all_alone || count == 1 ? count : (kTrees + count - 1) / count * count);
  TreeGrower grower(network, islands, std::max(1.0, bytes) / trees);
  std::vector<CollectivePlan::Tree> grown(trees);
  for (int tree = 0; tree < trees; ++tree)
    grown[tree] = grower.grow(count > trees ? tree * count / trees : tree % count);
  return grown;
}

CollectivePlan plan_collectives(const Cluster& cluster, const Network& network, std::span<const int> ranks,
                                double bytes, IslandReach reach) {
  const Group tree = merge_levels(build_resource_tree(network, std::vector(cluster.size(), 1.0), ranks));
  CollectivePlan plan{.chunk_bytes = choose_chunk_bytes(cluster, network, ranks)};
  find_islands(cluster, network, tree, reach, plan.islands);
  std::ranges::sort(plan.islands);
  plan.trees = grow_trees(network, plan.islands, bytes);
  return plan;
}

}  // namespace graft
