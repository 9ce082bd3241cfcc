#pragma once

#include <future>
#include <memory>
#include <optional>

#include "runtime/src/job/prepared_rank.hpp"

namespace graft {

/// An update's batch, and the pass that computes it.
struct PreparedBatch {
  std::shared_ptr<PreparedSchedule> restricted;  // null for the whole schedule
  std::shared_ptr<Batch> batch;
};

/// Draws the batches of one rank that has work, and restricts their passes. Marks depend on no weight. So where they
/// would wait for other ranks, or keep a GPU waiting, another thread works out the next update's during this one.
///
/// Making it, `take` and destroying it are collective over the ranks that have work.
class BatchQueue {
 public:
  /// The first three must outlive it.
  BatchQueue(PreparedRank& rank, Scorer& scorer, const Batching& batching, std::int64_t seed);
  BatchQueue(const BatchQueue&) = delete;
  BatchQueue& operator=(const BatchQueue&) = delete;
  ~BatchQueue() = default;

  PreparedBatch take(std::int64_t update, TimeSpent& time);

 private:
  struct Marked {
    std::unique_ptr<Batch> batch;
    Restriction restriction;
  };

  void start(std::int64_t update);

  PreparedRank* rank_;
  Scorer* scorer_;
  const Batching* batching_;
  std::uint64_t key_;
  bool works_ahead_;
  std::unique_ptr<Restrictor> restrictor_;  // null if each update takes the whole schedule
  std::int64_t next_update_ = 0;
  std::future<Marked> next_;  // it waits for its thread, and so goes first
};

}  // namespace graft
