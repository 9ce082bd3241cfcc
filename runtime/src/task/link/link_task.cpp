#include "runtime/src/task/link/link_task.hpp"

#include <spdlog/spdlog.h>

#include <numbers>

#include <graft/core/error.hpp>

#include "runtime/src/ops/costs.hpp"
#include "runtime/src/task/link/pair_sampler.hpp"

namespace graft {
namespace {

class LinkTask final : public Task {
 public:
  explicit LinkTask(LinkSettings settings)
      : settings_(std::move(settings)), metrics_(settings_.train.metrics, settings_.info) {
    constexpr std::int64_t kMostPairsInUpdate = 1 << 30;
    const TrainOptions& train = settings_.train;
    const NegativesInfo& given = info().negatives[kTrain];
    settings_.batching = {.labels = info().split_sizes[kTrain],
                          .size = settings_.link.batch_size,
                          .fanouts = train.fanout,
                          .pool = pool_size(settings_.link, info()),
                          .hides_edges = settings_.link.hide_pairs && !info().links_follow_time};
    if (info().links_follow_time) {
      settings_.batching.sizes = batches_within_moments(periods_of(batching()), batching().size);
      settings_.batching.dated.share_of_edges = 0.5;
    }
    if (train.batch_size > 0)
      throw InputError(fmt::format(
          "train.batch_size counts vertices, and this task trains on pairs; set link.batch_size={} in its place",
          train.batch_size));
    if (batching().hides_edges && batching().batches() == 1)
      throw InputError(fmt::format(
          "link.hide_pairs would hide all {} training pairs at once; set link.batch_size to a small part of them",
          batching().labels));
    if (train.balance_classes || !train.class_weights.empty() || !train.positive_class.empty())
      throw InputError("train.class_weights and train.positive_class are for the labels of vertices; remove them");
    if (settings_.link.loss != LinkLoss::bce && given.are_given && given.for_each_positive == 0)
      throw InputError(
          fmt::format("link.loss={} compares each positive with its own negatives, and {} negatives cannot be shared "
                      "out among {} positives; give equally many for each, in the positives' order",
                      name_of(settings_.link.loss), given.count, info().split_sizes[kTrain]));
    if (info().split_sizes[kTrain] / batching().batches() * (1 + settings_.link.negatives) > kMostPairsInUpdate)
      throw InputError(fmt::format("an update would have over {} pairs, which is the limit; set link.batch_size",
                                   kMostPairsInUpdate));
  }

  void warn_of_blind_metrics() const override {
    if (info().split_sizes[kValidation] == 0 && info().split_sizes[kTest] == 0)
      spdlog::warn("no edge is held out, so the run has no metrics");
  }

  /// Any candidate may be drawn as a negative, or ranked.
  std::vector<PurposeBits> needed_outputs(const Dataset& dataset) const override {
    std::vector<PurposeBits> needed(dataset.info.vertices,
                                    bit_of(kTraining) | bit_of(kEvaluation) | bit_of(kPrediction));
    return needed;
  }

  std::optional<Csr> pairs_to_read(const Dataset& dataset, Purpose purpose) const override {
    if (purpose == kPrediction) return {};
    return ends_to_read(dataset, purpose == kTraining ? std::span(kSplits).first(1) : std::span(kSplits).subspan(1));
  }

  void add_costs(const Trace& trace, std::vector<Workload>& workloads) const override {
    const bool draws = !info().negatives[kTrain].are_given;
    PairShape shape{.width = static_cast<double>(info().schema.outputs),
                    .pairs_per_edge = 1,
                    .decoder_parameters = trace.decoder_parameters};
    workloads[kEvaluation].add(cost_of_pairs(shape));

    shape.pairs_per_edge = static_cast<double>(1 + (draws ? settings_.link.negatives : 0));
    shape.pool = static_cast<double>(batching().pool);
    shape.trains = true;
    workloads[kTraining].add(cost_of_pairs(shape));
  }

  const Batching& batching() const override { return settings_.batching; }
  double flops_of_evaluating() const override {
    constexpr double kFlopsOfPlacing = 64;
    return metrics_.ranks_candidates()
               ? info().pairs_to_rank * ((2 * static_cast<double>(info().schema.outputs)) + kFlopsOfPlacing)
               : 0;
  }
  Purpose purpose_of_evaluating() const override { return kEvaluation; }

  std::string supervision_for(const Dataset& dataset, const Shard& shard) const override {
    LinkSupervision own = supervise_links(dataset, shard, metrics_.ranks_candidates() || settings_.predict.top_k > 0);
    for (const Pair& pair : own.positives[kTrain].pairs) {
      if (batching().hides_edges) own.hidden.add(dataset, pair.source, pair.target);
    }
    if (info().links_follow_time) place_in_time(dataset.links.training_times, batching().size, own);
    return serialize(own);
  }

  std::shared_ptr<Scorer> scorer(const ScoringSite& site) const override {
    return make_link_scorer(settings_, metrics_, site);
  }
  const std::vector<Metric>& metrics() const override { return metrics_.names(); }

  void report(const MetricCounts& counts, Split split, std::vector<Figure>& figures) const override {
    metrics_.report(counts, split, figures);
  }

  Assessment assess(std::span<const MetricCounts> counts) const override { return metrics_.assess(counts); }
  std::optional<double> loss_of_guessing() const override { return std::numbers::ln2; }
  Baseline baseline(const Dataset& dataset) const override {
    return {Baseline::kPopularity, metrics_.of_popularity(dataset)};
  }

 private:
  const DatasetInfo& info() const { return settings_.info; }

  LinkSettings settings_;
  LinkMetrics metrics_;
};

}  // namespace

std::unique_ptr<Task> make_link_task(LinkSettings settings) { return std::make_unique<LinkTask>(std::move(settings)); }

}  // namespace graft
