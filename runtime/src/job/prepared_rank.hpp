#pragma once

#include <map>
#include <memory>

#include <graft/runtime/model.hpp>

#include "partition/src/plan/plan.hpp"
#include "runtime/src/exchange/restrictor.hpp"
#include "runtime/src/job/learned_rows.hpp"
#include "runtime/src/job/platform.hpp"
#include "runtime/src/job/tracing/traced_model.hpp"
#include "runtime/src/model/reduced_rows.hpp"
#include "runtime/src/model/running_backend.hpp"
#include "runtime/src/task/scorer.hpp"

namespace graft {

struct PassRequest {
  Purpose purpose = kTraining;
  std::uint64_t dropout_seed = 0;
  PassHooks hooks;
  std::shared_ptr<PreparedSchedule> restricted;  // from PreparedRank::prepare; null for the whole schedule
  ReducedRows* in_blocks = nullptr;              // if that is one block of a pass
};

/// The seed of an update's dropout masks.
std::uint64_t dropout_seed(std::int64_t run_seed, std::int64_t update);

/// A model on one rank's shard, ready to run passes.
class PreparedRank {
 public:
  /// Collective. It prepares each schedule of `shard` that one of the `purposes` has.
  PreparedRank(Platform& platform, TracedModel traced, const DatasetInfo& info, const PlanSummary& plan, Shard shard,
               FeatureStore features, std::span<const Purpose> purposes, std::int64_t seed);
  PreparedRank(const PreparedRank&) = delete;
  PreparedRank& operator=(const PreparedRank&) = delete;
  ~PreparedRank() = default;

  Model& model() const { return *traced_.model; }
  const Trace& trace() const { return traced_.trace; }
  Transport& transport() const { return *exchange_.transport; }
  Device& device() const { return *device_; }
  Collectives& collectives() const { return *collectives_; }

  Compression compression() const { return exchange_.compression; }
  bool recomputes() const { return exchange_.recomputes; }
  /// The same on all ranks; see GradientSums.
  bool sums_in_buckets() const { return sums_in_buckets_; }

  /// False if the plan leaves this rank out. It then runs no pass.
  bool has_work() const { return collectives_->plan().includes(transport().rank()); }

  /// Collective over the ranks that have work: the model's result for this rank's `outputs`, or for those of the
  /// restriction.
  at::Tensor forward(const PassRequest& request, TimeSpent& time);
  OutputRows outputs(Purpose purpose) const;
  const PreparedSchedule& schedule(Purpose purpose) const { return schedules_.at(purpose); }
  /// Those of the training have a tag of their own, so that they can go on beside an evaluation's.
  MarkMessages mark_messages(Purpose purpose) const {
    return {transport(), collectives_->plan().ranks(),
            purpose == kTraining ? Transport::kBatchMarksTag : Transport::kMarksTag};
  }
  /// Collective over the ranks that have work. It must not outlive this rank.
  Restrictor restrictor(Purpose purpose) const;
  std::shared_ptr<PreparedSchedule> prepare(Purpose purpose, Restriction restriction) const {
    return std::make_shared<PreparedSchedule>(schedules_.at(purpose), std::move(restriction));
  }
  /// It must not outlive this rank.
  std::shared_ptr<Scorer> scorer(const Task& task, const std::string& supervision, Purpose purpose) const;
  /// Null if the model has none.
  LearnedRows* learned_rows() const { return learned_rows_.get(); }
  ExchangeContext exchange(TimeSpent& time) const { return exchange_.timed(time); }

 private:
  void page_out_constants();

  TracedModel traced_;
  std::int64_t vertices_;
  std::int64_t output_width_;
  std::int64_t learned_width_;
  std::vector<double> relation_shares_;
  std::vector<int> steps_sent_first_;
  bool sums_in_buckets_ = false;
  std::unique_ptr<Collectives> collectives_;
  FeatureStore features_;
  PagedMemory paged_features_;
  std::map<Purpose, PreparedSchedule> schedules_;
  std::map<Purpose, Index> owned_outputs_;
  std::unique_ptr<Device> device_;  // it has copies of the features and schedules, and so goes first
  ExchangeContext exchange_;
  std::unique_ptr<LearnedRows> learned_rows_;
};

}  // namespace graft
