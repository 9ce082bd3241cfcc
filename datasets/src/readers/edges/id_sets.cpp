#include "datasets/src/readers/edges/id_sets.hpp"

#include <algorithm>
#include <ranges>

namespace graft {

bool seem_numbered_apart(const EdgeList& edges, Index vertices) {
  constexpr std::int64_t kEnoughEdges = 20;
  std::array<std::vector<bool>, 2> is_on_side{std::vector<bool>(vertices), std::vector<bool>(vertices)};
  std::int64_t rising = 0;
  std::int64_t falling = 0;
  std::int64_t loops = 0;
  edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) {
      is_on_side[0][edge.source] = is_on_side[1][edge.target] = true;
      ++(edge.source < edge.target ? rising : (edge.source > edge.target ? falling : loops));
    }
  });
  // An undirected graph that lists each edge from its lower end has its highest vertices on one side alone.
  if (loops == 0 && (rising == 0 || falling == 0 || rising + falling < kEnoughEdges)) return false;

  const auto fills_first_part = [&](const std::vector<bool>& side, const std::vector<bool>& other) {
    const auto end = std::ranges::find(side | std::views::reverse, true).base() - side.begin();
    const auto count_in = [&](const std::vector<bool>& marks) {
      return std::count(marks.begin(), marks.begin() + end, true);
    };
    return 10 * end <= 9 * std::int64_t{vertices} && 10 * count_in(side) >= 9 * end && 2 * count_in(other) >= end;
  };
  return fills_first_part(is_on_side[0], is_on_side[1]) || fills_first_part(is_on_side[1], is_on_side[0]);
}

}  // namespace graft
