#pragma once

#include "runtime/src/job/prepared_rank.hpp"

namespace graft {

/// Runs the passes of one purpose without gradients: in blocks where that saves much memory, and else whole. Making it
/// and calling it are collective over the ranks that have work.
class PassInBlocks {
 public:
  /// The rank must outlive it. Unless it `saves_memory` or its plan does, each pass goes whole.
  PassInBlocks(PreparedRank& rank, Purpose purpose, bool saves_memory);

  /// As PreparedRank::forward.
  at::Tensor operator()(PassRequest request, TimeSpent& time);

 private:
  PreparedRank* rank_;
  Purpose purpose_;
  std::vector<int> blocks_;                 // by hop
  std::unique_ptr<Restrictor> restrictor_;  // null if the pass goes whole
};

}  // namespace graft
