#pragma once

#include "runtime/src/job/prepared_rank.hpp"

namespace graft {

/// Runs the passes of one purpose without gradients: in blocks where that saves much memory, and else whole. Making it
/// and calling it are collective over the ranks that have work.
class PassInBlocks {
 public:
  /// The rank must outlive it. Unless it `saves_memory` or its plan does, each pass goes whole.
  PassInBlocks(PreparedRank& rank, Purpose purpose, bool saves_memory);

  /// The outputs that the scorer takes. It may ask for several passes.
  at::Tensor operator()(Scorer& scorer, PassRequest request, TimeSpent& time);
  /// As PreparedRank::prepare.
  std::shared_ptr<PreparedSchedule> restricted_to(PassScope scope);

 private:
  Restrictor& restrictor();
  at::Tensor run_whole(PassRequest request, TimeSpent& time);

  PreparedRank* rank_;
  Purpose purpose_;
  std::vector<int> blocks_;                 // by hop; empty if the pass goes whole
  std::unique_ptr<Restrictor> restrictor_;  // from its first use
};

}  // namespace graft
