#include <spdlog/spdlog.h>

#include <algorithm>

#include "runtime/src/ops/costs.hpp"
#include "runtime/src/task/batches/moment_order.hpp"
#include "runtime/src/task/label_task.hpp"
#include "runtime/src/task/subjects/subject_supervision.hpp"

namespace graft {
namespace {

Batching batching_of(const DatasetInfo& info, std::int64_t size, bool mixes_moments) {
  Batching batching{.labels = info.split_sizes[kTrain], .size = size, .has_subjects = true};
  if (!info.schema.times.is_dated || batching.labels == 0) return batching;
  const MomentInfo& moments = info.moments;
  if (!mixes_moments) batching.sizes = batches_within_moments(moments.sizes, size);
  const auto batches = static_cast<double>(batching.batches());
  // Each cut between two batches may go through a moment.
  const double parts =
      std::min(static_cast<double>(batching.labels), static_cast<double>(moments.sizes.size()) + batches - 1);
  batching.dated = {.moments = mixes_moments ? parts / batches : 1,
                    .labels_per_subject = static_cast<double>(batching.labels) / static_cast<double>(moments.subjects),
                    .share_of_edges = moments.share_of_edges};
  return batching;
}

Batching training_batches(const DatasetInfo& info, const TrainOptions& options, bool mixes_moments) {
  Batching batching = batching_of(info, options.batch_size, mixes_moments);
  batching.fanouts = options.fanout;
  batching.hides_edges = info.labels_are_on_edges && (batching.batches() > 1 || info.edges_may_tell_labels);
  return batching;
}

/// Labels in time, of pairs, or both.
class SubjectTask final : public LabelTask {
 public:
  SubjectTask(const DatasetInfo& info, const TrainOptions& options, bool mixes_moments)
      : LabelTask(info, options, training_batches(info, options, mixes_moments)), mixes_moments_(mixes_moments) {}

  void warn_of_blind_metrics() const override {
    LabelTask::warn_of_blind_metrics();
    if (batching().hides_edges && batching().batches() == 1 && batching().labels > 1)
      spdlog::warn(
          "the edges' weights, features or relations may tell their labels, so each update goes without its "
          "own pairs, and here that is all of them; leave train.batch_size out");
  }

  std::vector<PurposeBits> needed_outputs(const Dataset& dataset) const override {
    std::vector<PurposeBits> needed(dataset.info.vertices, bit_of(kPrediction));
    for (Index row = 0; const Index vertex : dataset.subjects.vertices)
      needed[vertex] |= purposes_scoring(dataset.splits[row++]);
    return needed;
  }

  std::optional<Csr> pairs_to_read(const Dataset& dataset, Purpose purpose) const override {
    if (!info().schema.labels_pairs) return {};
    const Subjects& subjects = dataset.subjects;
    Csr ends = build_csr(static_cast<Index>(dataset.info.vertices), [&](const auto& emit) {
      for (Index row = 0; row < subjects.size(); ++row) {
        if ((purposes_scoring(dataset.splits[row]) & bit_of(purpose)) != 0 &&
            subjects.vertices[row] != subjects.targets[row])
          emit(subjects.vertices[row], subjects.targets[row]);
      }
    });
    sort_and_merge(ends);
    return ends;
  }

  void add_costs(const Trace& trace, std::vector<Workload>& workloads) const override {
    const DataSchema& schema = info().schema;
    if (!schema.labels_pairs) add_cost_of_loss(workloads[kTraining]);
    for (const Purpose purpose : {kTraining, kEvaluation, kPrediction}) {
      Workload& workload = workloads[purpose];
      if (schema.labels_pairs)
        workload.add(cost_of_pairs({.width = static_cast<double>(schema.embedding_width),
                                    .pairs_per_edge = 1,
                                    .decoder_parameters = trace.decoder_parameters,
                                    .is_labelled = true,
                                    .trains = purpose == kTraining}));
      if (!schema.times.is_dated) continue;
      constexpr double kBytesOfDatedEdge = 32;  // in the history, and in the steps that read it
      workload.feature_bytes +=
          kBytesOfDatedEdge * static_cast<double>(info().edges) / static_cast<double>(info().vertices);
      add_cost_of_dating(workload.steps.front());
      if (purpose == kEvaluation && mixes_moments_) workload.batching = batching_of(info(), kLabelsInPass, true);
    }
  }

  std::string supervision_for(const Dataset& dataset, const Shard& shard) const override {
    return serialize(supervise_subjects(dataset, shard, mixes_moments_));
  }

  std::shared_ptr<Scorer> scorer(const ScoringSite& site) const override {
    return make_subject_scorer(settings(), site);
  }

 private:
  bool mixes_moments_;
};

}  // namespace

std::unique_ptr<Task> make_subject_task(const DatasetInfo& info, const TrainOptions& options, bool takes_statistics) {
  return std::make_unique<SubjectTask>(info, options, !takes_statistics);
}

}  // namespace graft
