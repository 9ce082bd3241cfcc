#include "partition/src/mapping/locality.hpp"

#include <omp.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "core/src/util/parallel.hpp"
#include "core/src/util/phase_progress.hpp"
#include "partition/src/mapping/coarsening.hpp"

namespace graft {
namespace {

constexpr int kMaxRounds = 5;
/// A round that moves, or a level that merges, less than this share of the vertices is the last.
constexpr double kLeastProgress = 0.05;

/// The weight of one vertex's edges to each community. It is a hash table, and so stays in cache.
class CommunityLinks {
 public:
  struct Link {
    Index community = -1;
    float weight = 0;
  };

  void count(const Csr& graph, Index vertex, std::span<const Index> community_of) {
    for (const Link* link : links_) table_[link - table_.data()] = {};
    links_.clear();
    const std::span<const Index> neighbours = graph[vertex];
    bits_ = std::max<int>(kLeastBits, std::bit_width(2 * neighbours.size()));
    table_.resize(std::max(table_.size(), std::size_t{1} << bits_));

    // The loads of this loop overlap, which those of the next could not.
    communities_.resize(neighbours.size());
    std::ranges::transform(neighbours, communities_.begin(), [&](Index neighbour) { return community_of[neighbour]; });
    for (std::int64_t edge = graph.offsets[vertex]; const Index community : communities_) {
      Link& link = slot_of(community);
      if (std::exchange(link.community, community) < 0) links_.push_back(&link);
      link.weight += graph.weights.empty() ? 1 : graph.weights[edge++];
    }
  }

  std::span<const Link* const> links() const { return links_; }
  float weight_to(Index community) { return slot_of(community).weight; }

 private:
  static constexpr int kLeastBits = 11;

  Link& slot_of(Index community) {
    std::size_t slot = (static_cast<std::uint64_t>(community) * 0x9e3779b97f4a7c15U) >> (64 - bits_);
    while (table_[slot].community != community && table_[slot].community >= 0)
      slot = (slot + 1) % (std::size_t{1} << bits_);
    return table_[slot];
  }

  int bits_ = kLeastBits;
  std::vector<Link> table_;
  std::vector<const Link*> links_;
  std::vector<Index> communities_;
};

/// Moves each vertex to the neighbouring community that raises modularity most.
///
/// On a large graph the vertices of a batch choose side by side, and then move in order, so the result does not depend
/// on the number of threads. A batch takes every so many vertices, or neighbours would swap.
class CommunityFinder {
 public:
  /// A vertex's volume is the sum of the original degrees that it stands for.
  CommunityFinder(const Csr& graph, std::span<const double> volumes)
      : graph_(&graph),
        vertex_volumes_(volumes),
        total_volume_(std::max(1.0, std::reduce(volumes.begin(), volumes.end()))),
        community_(large_vector<Index>(volumes.size())),
        volumes_(large_vector<double>(volumes.size())),
        links_(omp_get_max_threads()) {
    std::iota(community_.begin(), community_.end(), 0);
    std::ranges::copy(volumes, volumes_.begin());
  }

  std::vector<Index> find(PhaseProgress& progress) {
    const std::int64_t vertices = graph_->rows();
    const std::int64_t batch = graph_->entries() > kLeastEdgesForThreads
                                   ? std::clamp<std::int64_t>(vertices / kLeastBatches, 1, kMostInBatch)
                                   : 1;
    const std::int64_t stride = batch > 1 ? kStride : 1;
    auto moved = static_cast<double>(vertices);
    for (int round = 0; round < kMaxRounds && moved > kLeastProgress * static_cast<double>(vertices); ++round) {
      moved = 0;
      for (std::int64_t window = 0; window < vertices; window += batch * stride) {
        const std::int64_t end = std::min(vertices, window + (batch * stride));
        for (std::int64_t first = window; first < std::min(end, window + stride); ++first)
          moved += move_batch(first, end, stride);
        if (batch > 1) progress.advance(static_cast<double>(graph_->offsets[end] - graph_->offsets[window]));
      }
    }
    return std::move(community_);
  }

 private:
  static constexpr std::int64_t kLeastBatches = 256;
  static constexpr std::int64_t kMostInBatch = 4096;
  static constexpr std::int64_t kStride = 16;
  static constexpr std::int64_t kVerticesPerTask = 32;

  Index choose(Index vertex, CommunityLinks& links) const {
    links.count(*graph_, vertex, community_);
    const double pull = vertex_volumes_[vertex] / total_volume_;
    const Index own = community_[vertex];
    Index best = own;
    double best_gain = links.weight_to(own) - (pull * (volumes_[own] - vertex_volumes_[vertex]));
    for (const CommunityLinks::Link* link : links.links()) {
      if (link->weight <= best_gain) continue;
      const double gain = link->weight - (pull * volumes_[link->community]);
      if (gain <= best_gain) continue;
      best = link->community;
      best_gain = gain;
    }
    return best;
  }

  /// Returns how many have moved.
  int move_batch(std::int64_t first, std::int64_t end, std::int64_t stride) {
    wishes_.resize((end - first + stride - 1) / stride);
    const auto choose_some = [&](std::int64_t task, CommunityLinks& links) {
      for (std::int64_t i = task * kVerticesPerTask; i < std::min((task + 1) * kVerticesPerTask, std::ssize(wishes_));
           ++i)
        wishes_[i] = choose(static_cast<Index>(first + (i * stride)), links);
    };
    if (const std::int64_t tasks = (std::ssize(wishes_) + kVerticesPerTask - 1) / kVerticesPerTask; tasks == 1) {
      choose_some(0, links_.front().value);
    } else {
      for_each_in_parallel(tasks, true,
                           [&](std::int64_t task) { choose_some(task, links_[omp_get_thread_num()].value); });
    }

    int moved = 0;
    for (std::int64_t vertex = first; const Index wish : wishes_) {
      volumes_[community_[vertex]] -= vertex_volumes_[vertex];
      volumes_[wish] += vertex_volumes_[vertex];
      moved += std::exchange(community_[vertex], wish) != wish ? 1 : 0;
      vertex += stride;
    }
    return moved;
  }

  const Csr* graph_;
  std::span<const double> vertex_volumes_;
  double total_volume_;
  std::vector<Index> community_;  // of each vertex
  std::vector<double> volumes_;   // of each community
  std::vector<Index> wishes_;
  std::vector<OwnCacheLines<CommunityLinks>> links_;  // by thread
};

/// Numbers the communities from 0 as they first appear, which keeps what locality the given order has.
Index renumber(std::vector<Index>& community) {
  std::vector<Index> number(community.size(), -1);
  Index count = 0;
  for (Index& c : community) {
    if (number[c] < 0) number[c] = count++;
    c = number[c];
  }
  return count;
}

std::vector<Index> order_level(const Csr& graph, std::span<const double> volumes, PhaseProgress& progress) {
  const Index vertices = graph.rows();
  std::vector<Index> community = CommunityFinder(graph, volumes).find(progress);
  const Index count = renumber(community);
  const Csr members = build_csr(count, [&](const auto& emit) {
    for (Index vertex = 0; vertex < vertices; ++vertex) emit(community[vertex], vertex);
  });
  if (count >= (1 - kLeastProgress) * vertices) return members.columns;

  std::vector<double> coarse_volumes(count);
  for (Index vertex = 0; vertex < vertices; ++vertex) coarse_volumes[community[vertex]] += volumes[vertex];
  std::vector<Index> order;
  order.reserve(vertices);
  for (const Index c : order_level(contract(graph, community, members), coarse_volumes, progress))
    std::ranges::copy(members[c], std::back_inserter(order));
  return order;
}

}  // namespace

std::vector<Index> locality_order(const Csr& graph) {
  std::vector<double> degrees(graph.rows());
  for (Index vertex = 0; vertex < graph.rows(); ++vertex) degrees[vertex] = graph.degree(vertex);
  PhaseProgress progress("ordering the vertices", static_cast<double>((kMaxRounds + 1) * graph.entries()));
  return order_level(graph, degrees, progress);
}

}  // namespace graft
