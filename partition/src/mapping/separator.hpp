#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/src/graph/csr.hpp"

namespace graft {

/// Makes the vertex cover of cuts smaller, which is what crosses them, at the price of more cut edges.
///
/// A cover is a *separator*: without it, no edge joins the two sides. A vertex leaves the separator for one side and
/// pulls its neighbours on the other side in, as in Ashcraft and Liu's form of the Fiduccia-Mattheyses heuristic.
class SeparatorSearch {
 public:
  enum Side : std::uint8_t { kFirst, kSecond, kSeparator, kOutside };

  /// `graph` is symmetric, and `weights` are its vertices' work. With a `leeway` of 0 the sides own the separator in
  /// proportion to their shares, and with 1 either may own all of it. That makes it smaller, but the denser partial
  /// sums then all go one way.
  SeparatorSearch(const Csr& graph, std::span<const double> weights, double leeway);

  /// Changes the `sides` of `vertices`, each kFirst or kSecond, so that the first gets about `share` of their weight.
  /// Edges to other vertices do not count.
  void improve(std::span<const Index> vertices, double share, std::span<Side> sides);

 private:
  struct Move {
    Index vertex;
    Side from;
  };

  void start(std::span<const Index> vertices, std::span<const Side> sides);
  bool sweep_towards(Side side);
  void move(Index vertex, Side to, const auto& note_neighbour);
  double excess() const;
  double cost() const;
  void share_out_separator();

  const Csr* graph_;
  std::span<const double> weights_;
  double leeway_;
  std::vector<Side> side_;
  std::vector<std::array<Index, 2>> links_;  // by vertex: its neighbours on each side
  std::vector<Index> separator_;             // with repeats, and some that have left
  std::array<double, 3> weight_{};           // by Side, as parts of all three
  double total_weight_ = 0;
  Index separator_size_ = 0;
  Index first_size_ = 0;  // of the separator, before any move
  double share_ = 0;
};

}  // namespace graft
