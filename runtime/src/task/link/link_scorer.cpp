#include <ATen/ops/tensor.h>

#include "runtime/src/device/tensors.hpp"
#include "runtime/src/model/decoders.hpp"
#include "runtime/src/ops/shared_rows.hpp"
#include "runtime/src/task/link/link_batch.hpp"
#include "runtime/src/task/link/link_predictions.hpp"
#include "runtime/src/task/link/own_candidates.hpp"

namespace graft {
namespace {

/// Its *table* of embeddings has the model's outputs, and then the other ends that come from other ranks.
class LinkScorer final : public Scorer {
 public:
  LinkScorer(const LinkSettings& settings, const LinkMetrics& metrics, const ScoringSite& site)
      : settings_(&settings),
        metrics_(&metrics),
        site_(site),
        decoder_(decoder_of(*site.model)),
        own_(deserialize<LinkSupervision>(*site.supervision)),
        owned_row_of_(owned()),
        table_ids_(site.rows.vertices.begin(), site.rows.vertices.end()) {
    if (site.pairs == nullptr) return;
    std::ranges::copy(site.pairs->step().exchange.ghosts, std::back_inserter(table_ids_));
    const RowFinder row_of(table_ids_);
    if (site.purpose == kTraining) {
      sampler_ = std::make_unique<PairSampler>(settings.link, settings.info, settings.batching, own_,
                                               settings.train.seed, row_of);
      own_.known = {};
      own_.held_out = {};
      return;
    }

    own_.trained_on = {};
    own_.positives[kTrain] = own_.negatives[kTrain] = {};
    for (const Split split : {kValidation, kTest}) {
      held_out_rows_.append(own_.positives[split].pairs, row_of);
      held_out_rows_.append(own_.negatives[split].pairs, row_of);
    }
  }

  std::unique_ptr<Batch> batch(std::int64_t update) override {
    return draw_link_batch(site_, settings_->link.loss, table_ids_, owned_row_of_, *sampler_, update);
  }

  std::span<const GlobalId> places() const override { return site_.rows.vertices; }

  std::vector<MetricCounts> count(const at::Tensor& outputs, std::span<const Split> /*splits*/, Counting counting,
                                  TimeSpent& time) override {
    const at::NoGradGuard no_gradients;
    const std::vector<float> scores = values_of(score_held_out(outputs, time));
    std::vector<Placing> placings;
    if (metrics_->ranks_candidates() && !own_.held_out.empty())
      placings = place_held_out(outputs, summed(scores_by_position(scores), time), time);
    if (site_.exchange.transport->rank() != site_.exchange.collectives->plan().ranks().front()) placings.clear();

    std::vector<MetricCounts> counts = count_among(scores, placings, [](std::int64_t) { return true; });
    for (std::size_t subset = 0; counting == Counting::in_full && !own_.subsets.empty() && subset < kPairSubsets;
         ++subset) {
      std::vector<MetricCounts> of_subset = count_among(
          scores, placings, [&](std::int64_t position) { return ((own_.subsets[position] >> subset) & 1U) != 0; });
      for (const Split split : kSplits) counts[split].subsets.push_back(std::move(of_subset[split]));
    }
    return counts;
  }

  Outputs with_labels(const at::Tensor& outputs, TimeSpent& time) override {
    const at::NoGradGuard no_gradients;
    LabelledPairs labelled;
    for (const Split split : {kValidation, kTest}) {
      for (const Pair& pair : own_.positives[split].pairs) labelled.add(pair.source, pair.target, true, split);
      for (const Pair& pair : own_.negatives[split].pairs) labelled.add(pair.source, pair.target, false, split);
    }
    return labelled.with_scores(score_held_out(outputs, time));
  }

  void write_predictions(const PredictionFiles& files, const at::Tensor& outputs) override {
    write_link_predictions(*settings_, site_, own_, files, outputs);
  }

 private:
  const Device& device() const { return *site_.exchange.device; }
  std::span<const GlobalId> owned() const { return site_.rows.vertices.first(site_.rows.owned); }

  /// Among the positives of both held-out splits.
  std::int64_t position_of(Split split, std::int64_t number) const {
    return (split == kTest ? settings_->info.split_sizes[kValidation] : 0) + number;
  }

  /// Picks the scores of a split's positives and of its negatives out of those of all held-out pairs.
  std::array<std::span<const float>, 2> scores_in(Split split, std::span<const float> scores) const {
    if (split == kTest)
      scores = scores.subspan(own_.positives[kValidation].numbers.size() + own_.negatives[kValidation].numbers.size());
    const std::size_t positives = own_.positives[split].numbers.size();
    return {scores.first(positives), scores.subspan(positives, own_.negatives[split].numbers.size())};
  }

  /// It is 0 for the positives of other ranks.
  std::vector<float> scores_by_position(std::span<const float> scores) const {
    std::vector<float> by_position(own_.held_out.size());
    for (const Split split : {kValidation, kTest}) {
      const std::span<const float> own = scores_in(split, scores)[0];
      for (std::size_t at = 0; const float score : own)
        by_position[position_of(split, own_.positives[split].numbers[at++])] = score;
    }
    return by_position;
  }

  /// By Split, for the positives at the positions that `counts` accepts, with their own negatives or else with all.
  std::vector<MetricCounts> count_among(std::span<const float> scores, std::span<const Placing> placings,
                                        const std::function<bool(std::int64_t)>& counts) const {
    std::vector<MetricCounts> by_split(kSplits.size());
    for (const Split split : {kValidation, kTest}) {
      const auto [all_positives, all_negatives] = scores_in(split, scores);
      const std::int64_t each = settings_->info.negatives[split].for_each_positive;
      std::vector<float> positives;
      std::vector<float> negatives(all_negatives.begin(), each > 0 ? all_negatives.begin() : all_negatives.end());
      for (std::size_t at = 0; at < all_positives.size(); ++at) {
        if (!counts(position_of(split, own_.positives[split].numbers[at]))) continue;
        positives.push_back(all_positives[at]);
        std::ranges::copy(all_negatives.subspan(at * each, each), std::back_inserter(negatives));
      }
      by_split[split] = metrics_->count_pairs(split, positives, negatives);
    }
    std::vector<HeldOutPair> held_out;
    std::vector<Placing> of_held_out;
    for (std::size_t at = 0; at < placings.size(); ++at) {
      if (!counts(own_.held_out[at].position)) continue;
      held_out.push_back(own_.held_out[at]);
      of_held_out.push_back(placings[at]);
    }
    metrics_->add_placings(held_out, of_held_out, by_split);
    return by_split;
  }

  ExchangeContext exchange(TimeSpent& time) const { return site_.exchange.timed(time); }

  std::vector<float> summed(const std::vector<float>& own, TimeSpent& time) const {
    return values_of(sum_over_ranks(exchange(time), at::tensor(own, floats_on(device()))));
  }

  at::Tensor score_held_out(const at::Tensor& outputs, TimeSpent& time) const {
    return score_pairs(device(), decoder_, fetch_rows(exchange(time), *site_.pairs, outputs), held_out_rows_);
  }

  /// The sources' embeddings travel, and each rank counts among its own candidates.
  std::vector<Placing> place_held_out(const at::Tensor& outputs, std::span<const float> scores, TimeSpent& time) const {
    const std::vector<HeldOutPair>& held_out = own_.held_out;
    std::vector<Placing> placings;
    placings.reserve(held_out.size());
    for (const HeldOutPair& held : held_out) placings.push_back({scores[held.position]});

    std::unique_ptr<OwnCandidates> candidates;
    for (std::size_t next = 0; next < held_out.size();) {
      const Index relation = held_out[next].pair.relation;
      if (next == 0 || held_out[next - 1].pair.relation != relation)
        candidates = std::make_unique<OwnCandidates>(device(), decoder_, outputs, owned(), own_, relation);
      std::vector<Index> sources;
      std::vector<std::span<Placing>> of_sources;
      while (next < held_out.size() && held_out[next].pair.relation == relation && sources.size() < kSourcesInBlock) {
        const std::size_t first = next;
        sources.push_back(held_out[first].pair.source);
        while (next < held_out.size() && held_out[next].pair.question() == held_out[first].pair.question()) ++next;
        of_sources.push_back(std::span(placings).subspan(first, next - first));
      }
      candidates->place(SharedVertices(sources, owned_row_of_).share(exchange(time), outputs), sources, of_sources);
    }

    std::vector<float> counts;
    for (const Placing& placing : placings)
      counts.insert(counts.end(), {static_cast<float>(placing.above), static_cast<float>(placing.tied)});
    counts = summed(counts, time);
    for (std::size_t at = 0; at < placings.size(); ++at)
      placings[at] = {placings[at].score, counts[2 * at], counts[(2 * at) + 1]};
    return placings;
  }

  const LinkSettings* settings_;
  const LinkMetrics* metrics_;
  ScoringSite site_;
  Decoder* decoder_;
  LinkSupervision own_;
  RowFinder owned_row_of_;
  std::vector<GlobalId> table_ids_;
  std::unique_ptr<PairSampler> sampler_;  // in training
  PairRows held_out_rows_;                // each split's positives, and then its negatives
};

}  // namespace

std::shared_ptr<Scorer> make_link_scorer(const LinkSettings& settings, const LinkMetrics& metrics,
                                         const ScoringSite& site) {
  return std::make_shared<LinkScorer>(settings, metrics, site);
}

}  // namespace graft
