#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/src/cluster/cluster.hpp"
#include "core/src/util/archive.hpp"

namespace graft {

/// The size of the pieces in which rows and gradients travel. It is below the eager limit of Open MPI over TCP, so no
/// piece waits for a handshake that is queued behind other data on a slow link.
inline constexpr std::int64_t kChunkBytes = 32 << 10;
inline constexpr std::int64_t kMostChunkBytes = 1 << 20;

/// On a link so fast that handling such a piece takes longer than moving it, and so short that a handshake costs
/// little, pieces are larger.
std::int64_t chunk_bytes_for(double bytes_per_second, double latency_seconds);

/// How collectives travel. An *island* is a set of ranks with equal links and devices, which has a native library. A
/// buffer is dealt out in chunks to the trees in turn. Each island sums a chunk onto its *border* rank for that tree;
/// the sums are added on the way up the tree and copied on the way down; and each island spreads the result inside.
struct CollectivePlan {
  static constexpr int kRoot = -1;

  struct Tree {
    std::vector<int> borders;  // by island: a rank
    std::vector<int> parents;  // by island: the island that takes its sum, or kRoot
    std::vector<int> sources;  // the one that gives it the total: its parent, except in a ring

    /// Each island passes its sum to the next, and then the total too.
    static Tree in_ring(std::vector<int> borders, int root);
    /// The same links, with `rank` as its island's border, and that island as the root.
    Tree rooted_at(int island, int rank) const;
  };

  std::vector<std::vector<int>> islands;  // each sorted; a rank in none takes no part
  std::vector<Tree> trees;
  std::vector<Tree> ring;                  // for large buffers; none where the trees are faster
  std::int64_t chunk_bytes = kChunkBytes;  // of rows too; more where all links are fast
  /// The most gradients that may be under way between the islands, so that urgent messages pass them; 0 for no limit.
  std::int64_t window_bytes = 0;
  bool crosses_binding_link = false;  // between islands, so that gradients are worth compressing

  /// -1 for a rank that takes no part.
  int island_of(int rank) const;
  bool includes(int rank) const { return island_of(rank) >= 0; }
  bool has_one_rank() const { return islands.size() == 1 && islands.front().size() == 1; }
  /// All that take part, sorted.
  std::vector<int> ranks() const;
  /// Whether the islands send their sums straight to each other, both ways at once, which takes one crossing and not
  /// two. Between two islands that moves no more bytes; more of them do it only for a small sum.
  bool goes_direct(double bytes) const;
  /// A ring has more steps than the trees, so it takes only buffers with enough chunks to hide the start of each.
  const std::vector<Tree>& trees_for(double bytes) const;

  /// The pairs of ranks that the trees join.
  std::vector<std::pair<int, int>> border_pairs() const;
  /// The first tree, with each rank as an island of its own, so that it needs no library.
  CollectivePlan without_libraries() const;
};

void fields(auto& archive, MaybeConst<CollectivePlan::Tree> auto& self) {
  archive(self.borders, self.parents, self.sources);
}
void fields(auto& archive, MaybeConst<CollectivePlan> auto& self) {
  archive(self.islands, self.trees, self.ring, self.chunk_bytes, self.window_bytes, self.crosses_binding_link);
}

/// How far an island may reach.
enum class IslandReach : std::uint8_t { rank, host, any };

/// Takes the islands of `ranks` from the resource tree and the devices, and grows trees between them for sums of
/// `bytes`. Each tree follows the links that are then least busy, so a slow cut is crossed once each way, a slow pair
/// not at all, and an island's ranks are its border in proportion to their rates. A few islands with even
/// links get a ring too.
CollectivePlan plan_collectives(const Cluster& cluster, const Network& network, std::span<const int> ranks,
                                double bytes, IslandReach reach);

/// The same, for given islands.
std::vector<CollectivePlan::Tree> grow_trees(const Network& network, const std::vector<std::vector<int>>& islands,
                                             double bytes);

/// Trees that all go round the islands in their order, from each root equally often.
std::vector<CollectivePlan::Tree> make_ring(const std::vector<std::vector<int>>& islands);

}  // namespace graft
