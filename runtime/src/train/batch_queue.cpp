#include "runtime/src/train/batch_queue.hpp"

#include <omp.h>

#include "core/src/util/hash.hpp"

namespace graft {

BatchQueue::BatchQueue(PreparedRank& rank, Scorer& scorer, const Batching& batching, std::int64_t seed)
    : rank_(&rank),
      scorer_(&scorer),
      batching_(&batching),
      key_(hash_of(std::string_view("neighbours"), seed)),
      works_ahead_(!rank.collectives().plan().has_one_rank() || rank.device().gpu() != nullptr),
      restrictor_(batching.restricts() ? std::make_unique<Restrictor>(rank.restrictor(kTraining)) : nullptr) {}

void BatchQueue::start(std::int64_t update) {
  // A GPU leaves the processor's threads to the marks.
  const int threads = works_ahead_ && rank_->device().gpu() == nullptr ? 1 : omp_get_max_threads();
  next_ = {};
  next_update_ = update;
  next_ = std::async(works_ahead_ ? std::launch::async : std::launch::deferred, [this, update, threads] {
    omp_set_num_threads(threads);
    std::unique_ptr<Batch> batch = scorer_->batch(update);
    PassScope scope = batch->scope();
    scope.filter.fanouts = batching_->fanouts;
    scope.filter.seed = mix(key_, update);
    scope.hides_edges = batching_->hides_edges;
    scope.has_whole_statistics = batching_->batches() == 1;
    return Marked{std::move(batch), (*restrictor_)(std::move(scope))};
  });
}

PreparedBatch BatchQueue::take(std::int64_t update, TimeSpent& time) {
  if (!restrictor_) return {nullptr, scorer_->batch(update)};
  const Timed timed(time, "mark the batch");
  if (next_update_ != update) start(update);
  Marked marked = next_.get();
  start(update + 1);
  PreparedBatch prepared{rank_->prepare(kTraining, std::move(marked.restriction)), std::move(marked.batch)};
  prepared.batch->restrict_to(*prepared.restricted);
  return prepared;
}

}  // namespace graft
