#include "partition/src/migration/vertex_cover.hpp"

#include <algorithm>
#include <ranges>

namespace graft {
namespace {

/// A maximum flow from the left weights to the right weights, by push-relabel. The edges have no capacity limit, so
/// a right vertex can only pass on flow by handing it back along an edge that brought it.
class MaxFlow {
 public:
  MaxFlow(const Csr& edges, std::vector<std::int32_t> left_weights, std::vector<std::int32_t> right_weights)
      : edges_(&edges),
        excess_(std::move(left_weights)),
        room_(std::move(right_weights)),
        flow_(edges.entries()),
        left_of_(edges.entries()),
        into_right_(build_csr(count_of(room_),
                              [&](const auto& emit) {
                                for (Index e = 0; e < count_of(edges.columns); ++e) emit(edges.columns[e], e);
                              })),
        distance_(room_.size()) {
    for (Index left = 0; left < edges.rows(); ++left) {
      std::fill_n(left_of_.begin() + edges.offsets[left], edges.degree(left), left);
    }
  }

  /// The left vertices that the remaining excess cannot reach: the far side of the minimum cut nearest the source.
  std::vector<bool> solve() {
    while (label_and_push()) {
    }
    std::vector<bool> unreached(edges_->rows(), true);
    std::vector<bool> seen(room_.size());
    std::vector<Index> stack;
    const auto reach = [&](Index left) {
      if (unreached[left]) stack.push_back(left);
      unreached[left] = false;
    };
    for (Index left = 0; left < edges_->rows(); ++left) {
      if (excess_[left] > 0) reach(left);
    }
    while (!stack.empty()) {
      const Index left = stack.back();
      stack.pop_back();
      for (const Index right : (*edges_)[left]) {
        if (seen[right]) continue;
        seen[right] = true;
        for (const Index e : into_right_[right]) {
          if (flow_[e] > 0) reach(left_of_[e]);
        }
      }
    }
    return unreached;
  }

 private:
  static constexpr Index kFar = std::numeric_limits<Index>::max();

  /// Labels every vertex with its distance from free room, then moves all excess downhill, farthest first.
  /// Returns false once no excess can reach room.
  bool label_and_push() {
    std::vector<Index> left_distance(edges_->rows(), kFar);
    std::vector<Index> order;
    const auto label_right = [&](Index right, Index distance) {
      distance_[right] = distance;
      for (const Index e : into_right_[right]) {
        if (left_distance[left_of_[e]] != kFar) continue;
        left_distance[left_of_[e]] = distance;
        order.push_back(left_of_[e]);
      }
    };
    std::ranges::fill(distance_, kFar);
    for (Index right = 0; right < count_of(room_); ++right) {
      if (room_[right] > 0) label_right(right, 0);
    }
    for (std::size_t next = 0; next < order.size();) {  // `order` grows meanwhile
      const Index left = order[next++];
      for (std::int64_t e = edges_->offsets[left]; e < edges_->offsets[left + 1]; ++e) {
        if (flow_[e] > 0 && distance_[edges_->columns[e]] == kFar)
          label_right(edges_->columns[e], left_distance[left] + 1);
      }
    }
    bool pushed = false;
    for (const Index left : std::views::reverse(order)) {
      pushed = pushed || excess_[left] > 0;
      for (std::int64_t e = edges_->offsets[left]; excess_[left] > 0 && e < edges_->offsets[left + 1]; ++e) {
        if (distance_[edges_->columns[e]] == left_distance[left]) push(e, left_distance);
      }
    }
    return pushed;
  }

  /// Sends excess along edge `e`, into free room or in place of flow from left vertices that are nearer to room.
  void push(std::int64_t e, std::span<const Index> left_distance) {
    const Index right = edges_->columns[e];
    std::int32_t& excess = excess_[left_of_[e]];
    const auto take_from = [&](std::int32_t& available) {
      const std::int32_t amount = std::min(excess, available);
      available -= amount;
      excess -= amount;
      flow_[e] += amount;
      return amount;
    };
    take_from(room_[right]);
    if (distance_[right] > 0) {
      for (const Index other : into_right_[right]) {
        if (excess == 0) return;
        if (left_distance[left_of_[other]] < distance_[right]) excess_[left_of_[other]] += take_from(flow_[other]);
      }
    }
    if (excess > 0) distance_[right] = kFar;  // spent for this round
  }

  const Csr* edges_;
  std::vector<std::int32_t> excess_;  // of each left vertex
  std::vector<std::int32_t> room_;    // of each right vertex
  std::vector<std::int32_t> flow_;    // on each edge
  std::vector<Index> left_of_;        // each edge
  Csr into_right_;                    // the edges of each right vertex
  std::vector<Index> distance_;       // of each right vertex
};

}  // namespace

std::vector<bool> cover_left_side(const Csr& edges, std::vector<std::int32_t> left_weights,
                                  std::vector<std::int32_t> right_weights) {
  // A right vertex that weighs as much as all its neighbours can always give way to them, which settles most of a
  // graph.
  std::vector<std::int64_t> neighbours_weight(right_weights.size());
  for (Index left = 0; left < edges.rows(); ++left) {
    for (const Index right : edges[left]) neighbours_weight[right] += left_weights[left];
  }

  for (int sweep = 0; sweep < 2; ++sweep) {
    for (Index left = 0; left < edges.rows(); ++left) {
      const auto gives_way = [&](Index right) { return neighbours_weight[right] <= right_weights[right]; };
      if (left_weights[left] == 0 || std::ranges::none_of(edges[left], gives_way)) continue;
      for (const Index right : edges[left]) neighbours_weight[right] -= left_weights[left];
      left_weights[left] = 0;
    }
  }

  std::vector<bool> covered(edges.rows(), true);
  std::vector<Index> open;
  std::vector<std::int32_t> open_weights;
  Csr open_edges;
  for (Index left = 0; left < edges.rows(); ++left) {
    if (left_weights[left] == 0) continue;
    open.push_back(left);
    open_weights.push_back(left_weights[left]);
    open_edges.columns.insert(open_edges.columns.end(), edges[left].begin(), edges[left].end());
    open_edges.end_row();
  }

  for (std::size_t i = 0;
       const bool in_cover : MaxFlow(open_edges, std::move(open_weights), std::move(right_weights)).solve())
    covered[open[i++]] = in_cover;
  return covered;
}

}  // namespace graft
