#include "core/src/cluster/collective_plan.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "core/src/cluster/resource_tree.hpp"
#include "core/src/graph/ids.hpp"

namespace graft {
namespace {

using Islands = std::vector<std::vector<int>>;
using Trees = std::vector<CollectivePlan::Tree>;

constexpr int kTrees = 8;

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
    alike[{alone ? std::to_string(rank) : name_of(spec.device), reach == IslandReach::host ? spec.host : ""}].push_back(
        rank);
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
    tree.sources = tree.parents;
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

/// Few islands are each the root equally often, and those of several ranks change their borders too.
int count_trees(const Islands& islands) {
  const int count = count_of(islands);
  const bool all_alone = std::ranges::all_of(islands, [](const auto& members) { return members.size() == 1; });
  return all_alone || count == 1 ? count : (kTrees + count - 1) / count * count;
}

/// The time of the busiest link, and of the latencies on the way up and down the deepest tree.
double seconds_of(const Trees& trees, const Network& network, double bytes) {
  std::vector<double> busy(network.links().size());
  double delay = 0;
  for (const auto& [borders, parents, sources] : trees) {
    for (int island = 0; island < count_of(borders); ++island) {
      if (parents[island] == CollectivePlan::kRoot) continue;
      const int own = borders[island];
      for (const auto& [from, to] :
           {std::pair(own, borders[parents[island]]), std::pair(borders[sources[island]], own)}) {
        for (const auto& [link, share] : network.path(from, to))
          busy[link] += share * bytes / count_of(trees) / network.links()[link].bytes_per_second;
      }
      double up = 0;
      for (int below = island; parents[below] != CollectivePlan::kRoot; below = parents[below])
        up += network.latency(borders[below], borders[parents[below]]);
      delay = std::max(delay, 2 * up);
    }
  }
  return std::ranges::max(busy) + delay;
}

/// A ring gives each NIC one flow out and one in. In trees several meet, which costs TCP 5 to 15% of the rate.
Trees ring_if_faster(const Network& network, const CollectivePlan& plan, double bytes) {
  constexpr double kCostOfSharing = 1.2;
  constexpr std::size_t kMostIslands = 16;
  if (plan.islands.size() <= 2 || plan.islands.size() > kMostIslands) return {};
  Trees ring = make_ring(plan.islands);
  if (seconds_of(ring, network, bytes) < kCostOfSharing * seconds_of(plan.trees, network, bytes)) return ring;
  return {};
}

/// A GPU's copy, or a message from its memory, takes microseconds to start, in which a fast link moves a whole chunk.
std::int64_t choose_chunk_bytes(const Cluster& cluster, const Network& network, std::span<const int> ranks) {
  constexpr double kFast = 8000 * kBytesPerMbit;
  std::int64_t bytes = ranks.size() > 1 ? kMostChunkBytes : kChunkBytes;
  bool are_fast_gpus = cluster.ranks[ranks[0]].device == DeviceKind::cuda;
  for (const int rank : ranks.subspan(1)) {
    const double rate = std::min(network.bandwidth(ranks[0], rank), network.bandwidth(rank, ranks[0]));
    bytes = std::min(bytes, chunk_bytes_for(rate, network.latency(ranks[0], rank)));
    are_fast_gpus = are_fast_gpus && cluster.ranks[rank].device == DeviceKind::cuda && rate >= kFast;
  }
  return are_fast_gpus ? kMostChunkBytes : bytes;
}

}  // namespace

std::int64_t chunk_bytes_for(double bytes_per_second, double latency_seconds) {
  constexpr double kChunkSeconds = 1e-4;
  constexpr double kShortSeconds = 5e-4;
  const double fitting = std::min<double>(bytes_per_second * kChunkSeconds, kMostChunkBytes);
  if (latency_seconds > kShortSeconds || fitting < 4 * kChunkBytes) return kChunkBytes;
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(fitting)));
}

CollectivePlan::Tree CollectivePlan::Tree::in_ring(std::vector<int> borders, int root) {
  const int count = count_of(borders);
  Tree tree{std::move(borders)};
  for (int island = 0; island < count; ++island) {
    tree.parents.push_back(island == root ? kRoot : (island + 1) % count);
    tree.sources.push_back(island == root ? kRoot : (island + count - 1) % count);
  }
  return tree;
}

CollectivePlan::Tree CollectivePlan::Tree::rooted_at(int island, int rank) const {
  Tree tree = *this;
  tree.borders[island] = rank;
  if (sources != parents) return in_ring(std::move(tree.borders), island);
  for (int child = kRoot; island != kRoot;) child = std::exchange(island, std::exchange(tree.parents[island], child));
  tree.sources = tree.parents;
  return tree;
}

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
  constexpr double kMostBytesOut = 8192;
  constexpr std::size_t kMostIslands = 16;
  if (islands.size() == 2) return true;
  return islands.size() <= kMostIslands && bytes * static_cast<double>(islands.size() - 1) <= kMostBytesOut;
}

const Trees& CollectivePlan::trees_for(double bytes) const {
  constexpr double kLeastStepBytes = 8 * kChunkBytes;
  return !ring.empty() && bytes >= kLeastStepBytes * count_of(islands) ? ring : trees;
}

std::vector<std::pair<int, int>> CollectivePlan::border_pairs() const {
  std::vector<std::pair<int, int>> pairs;
  for (const Tree& tree : trees) {
    for (std::size_t island = 0; island < islands.size(); ++island) {
      if (tree.parents[island] != kRoot) pairs.emplace_back(tree.borders[island], tree.borders[tree.parents[island]]);
    }
  }
  return pairs;
}

CollectivePlan CollectivePlan::without_libraries() const {
  const Tree& tree = trees.front();
  CollectivePlan plan{.trees = {{.borders = ranks()}}, .chunk_bytes = chunk_bytes};
  Tree& flat = plan.trees.front();
  const auto position = [&](int rank) {
    return static_cast<int>(std::ranges::find(flat.borders, rank) - flat.borders.begin());
  };
  for (const int rank : flat.borders) {
    const int island = island_of(rank);
    const int above = rank == tree.borders[island] ? tree.parents[island] : island;
    plan.islands.push_back({rank});
    flat.parents.push_back(above == kRoot ? kRoot : position(tree.borders[above]));
  }
  flat.sources = flat.parents;
  return plan;
}

Trees grow_trees(const Network& network, const Islands& islands, double bytes) {
  const int count = count_of(islands);
  const int trees = count > kTrees ? kTrees : count_trees(islands);
  TreeGrower grower(network, islands, std::max(1.0, bytes) / trees);
  Trees grown(trees);
  for (int tree = 0; tree < trees; ++tree)
    grown[tree] = grower.grow(count > trees ? tree * count / trees : tree % count);
  return grown;
}

Trees make_ring(const Islands& islands) {
  Trees trees(count_trees(islands));
  for (int tree = 0; tree < count_of(trees); ++tree) {
    std::vector<int> borders;
    for (const std::vector<int>& members : islands) borders.push_back(members[tree % members.size()]);
    trees[tree] = CollectivePlan::Tree::in_ring(std::move(borders), tree % count_of(islands));
  }
  return trees;
}

CollectivePlan plan_collectives(const Cluster& cluster, const Network& network, std::span<const int> ranks,
                                double bytes, IslandReach reach) {
  const Group tree = merge_levels(build_resource_tree(network, std::vector(cluster.size(), 1.0), ranks));
  CollectivePlan plan{.chunk_bytes = choose_chunk_bytes(cluster, network, ranks)};
  find_islands(cluster, network, tree, reach, plan.islands);
  std::ranges::sort(plan.islands);
  plan.trees = grow_trees(network, plan.islands, bytes);
  plan.ring = ring_if_faster(network, plan, bytes);
  return plan;
}

}  // namespace graft
