#pragma once

#include <deque>
#include <latch>
#include <memory>
#include <vector>

#include "comm/src/collectives/island_queue.hpp"
#include "core/src/cluster/collective_plan.hpp"
#include "core/src/util/buffer.hpp"

namespace graft {

class ChunkPass;

/// What one rank knows of the islands.
struct CollectivesState {
  Transport* transport = nullptr;
  CollectivePlan plan;
  int island = -1;
  std::shared_ptr<IslandQueue> inward;  // these two are null in an island of one rank, and may be the same
  std::shared_ptr<IslandQueue> outward;

  // These two are the progress thread's.
  std::deque<std::shared_ptr<ChunkPass>> outside_window;
  std::int64_t bytes_in_window = 0;

  int member(int rank) const;
};

/// One chunk's way, as this rank sees it: summed inside the island onto its border, up the tree, down the tree, and
/// spread inside. A collective that only sums has the first half, and one that only copies has the second.
class ChunkPass : public std::enable_shared_from_this<ChunkPass> {
 public:
  struct Route {
    bool sums = true;
    bool spreads = true;
    bool direct = false;    // in place of the tree, every border sends its sum to every other
    bool is_paced = false;  // it waits for room in the plan's window
  };

  /// With `residuals`, one for each value, the borders send int8, and keep there what their rounding has lost.
  ChunkPass(std::shared_ptr<CollectivesState> where, const CollectivePlan::Tree& tree, Route route, int tag,
            std::span<float> values, std::shared_ptr<std::latch> done, std::span<float> residuals = {});

  /// On the thread that starts the collectives: for all its chunks the first, and then for all the second.
  void take_inward_turn();
  void take_outward_turn();
  /// On the progress thread.
  void start();

 private:
  using Step = void (ChunkPass::*)();

  static void fill_window(CollectivesState& where);
  void sum_inside();
  void gather_sums();
  void add_up();
  void await_total();
  void pass_down();
  void spread_inside();
  void finish();

  void quantize();
  /// What travels of the values.
  std::span<std::byte> message();
  /// The floats that hold a child's message, or its values.
  std::size_t room() const { return values_.size() + 1; }
  Transport::Callback after(std::size_t count, Step next);
  void send_to(const std::vector<int>& peers, const Transport::Callback& sent);

  std::shared_ptr<CollectivesState> where_;
  Route route_;
  int tag_;
  std::span<float> values_;
  std::span<float> residuals_;  // empty unless this rank is the border
  std::vector<std::byte> quantized_;
  std::shared_ptr<std::latch> done_;
  int border_;
  // Ranks, and none unless this one is the border.
  std::vector<int> children_;  // whose sums come here; on the direct route, all other borders
  std::vector<int> parent_;    // one or none, as is the source of the total
  std::vector<int> source_;
  std::vector<int> followers_;  // who get the total from here
  std::int64_t inward_turn_ = 0;
  std::int64_t outward_turn_ = 0;
  Buffer<float> inbox_;
};

}  // namespace graft
