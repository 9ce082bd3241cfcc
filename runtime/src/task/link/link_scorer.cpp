#include <ATen/ops/cat.h>
#include <ATen/ops/log_sigmoid.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/tensor.h>

#include <numeric>

#include "runtime/src/device/tensors.hpp"
#include "runtime/src/model/decoders.hpp"
#include "runtime/src/ops/shared_rows.hpp"
#include "runtime/src/task/link/link_predictions.hpp"
#include "runtime/src/task/link/own_candidates.hpp"

namespace graft {
namespace {

/// This rank's part of the mean over all ranks' pairs.
at::Tensor loss_of(LinkLoss kind, const at::Tensor& scores, const PairBatch& batch) {
  const at::Tensor positives = scores.narrow(0, 0, batch.positives);
  const at::Tensor negatives = scores.narrow(0, batch.positives, scores.size(0) - batch.positives);
  if (kind == LinkLoss::bce)
    return -(at::log_sigmoid(positives).sum() + at::log_sigmoid(-negatives).sum()) /
           (batch.all_positives + batch.all_negatives);

  const at::Tensor own = positives.unsqueeze(1);
  const at::Tensor others = negatives.view({batch.positives, std::llround(batch.all_negatives / batch.all_positives)});
  if (kind == LinkLoss::bpr) return -at::log_sigmoid(own - others).sum() / batch.all_negatives;
  return -at::cat({own, others}, 1).log_softmax(1).select(1, 0).sum() / batch.all_positives;
}

/// Its *table* of embeddings has the model's outputs, then the other ends that come from other ranks, and in training
/// then the pool.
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
      sampler_ = std::make_unique<PairSampler>(settings.link, settings.info, own_, settings.train.seed, row_of);
      own_.known = {};
      own_.held_out = {};
      return;
    }

    own_.trained_on = {};
    own_.positives[kTrain] = own_.negatives[kTrain] = {};
    for (const Split split : {kValidation, kTest}) {
      row_of.append(own_.positives[split].pairs, held_out_rows_);
      row_of.append(own_.negatives[split].pairs, held_out_rows_);
    }
  }

  TrainingLoss loss(const at::Tensor& outputs, std::int64_t update, TimeSpent& time) override {
    const std::vector<Index> pool = sampler_->pool(update);
    const auto [scores, batch] = score_batch(outputs, update, pool, time);
    const at::Tensor loss = loss_of(settings_->link.loss, scores, batch);
    return {loss, at::ones_like(loss), [value = loss.detach()] { return MetricCounts{.loss = value.item<double>()}; }};
  }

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

  Outputs with_labels(const at::Tensor& outputs, std::int64_t update, TimeSpent& time) override {
    std::vector<std::int64_t> ends;
    std::vector<float> labels;
    std::vector<std::uint8_t> splits;
    const auto add = [&](std::int64_t source, std::int64_t target, bool is_positive, Split split) {
      ends.insert(ends.end(), {source, target});
      labels.push_back(is_positive ? 1 : 0);
      splits.push_back(split);
    };

    at::Tensor scores;
    if (sampler_) {
      const std::vector<Index> pool = sampler_->pool(update);
      PairBatch batch;
      std::tie(scores, batch) = score_batch(outputs, update, pool, time);
      const auto id_of = [&](Index row) -> std::int64_t {
        return row < count_of(table_ids_) ? to_integer(table_ids_[row]) : pool[row - table_ids_.size()];
      };
      for (Index at = 0; at < batch.rows.size(); ++at)
        add(id_of(batch.rows.sources[at]), id_of(batch.rows.targets[at]), at < batch.positives, kTrain);
    } else {
      const at::NoGradGuard no_gradients;
      scores = score_held_out(outputs, time);
      for (const Split split : {kValidation, kTest}) {
        for (const Pair& pair : own_.positives[split].pairs) add(pair.source, pair.target, true, split);
        for (const Pair& pair : own_.negatives[split].pairs) add(pair.source, pair.target, false, split);
      }
    }

    const at::Tensor split_of_row = at::tensor(splits, at::kByte).to(scores.device());
    return {scores.unsqueeze(1),
            at::tensor(labels, floats_on(device())).unsqueeze(1),
            at::tensor(ends, at::kLong).view({scores.size(0), 2}).to(scores.device()),
            split_of_row.eq(static_cast<int>(kTrain)),
            split_of_row.eq(static_cast<int>(kValidation)),
            split_of_row.eq(static_cast<int>(kTest))};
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

  ExchangeContext exchange(TimeSpent& time) const {
    ExchangeContext context = site_.exchange;
    context.time = &time;
    return context;
  }

  std::vector<float> summed(const std::vector<float>& own, TimeSpent& time) const {
    return values_of(sum_over_ranks(exchange(time), at::tensor(own, floats_on(device()))));
  }

  /// Gives all ranks the embeddings of the same vertices, from their owners.
  at::Tensor share(const at::Tensor& outputs, std::span<const Index> vertices, TimeSpent& time) const {
    std::vector<Index> places;
    std::vector<Index> rows;
    for (Index place = 0; place < count_of(vertices); ++place) {
      if (const Index row = owned_row_of_(vertices[place]); row >= 0) {
        places.push_back(place);
        rows.push_back(row);
      }
    }
    return sum_over_ranks(exchange(time), outputs.new_zeros({std::ssize(vertices), outputs.size(1)})
                                              .index_copy(0, positions_on(device(), places),
                                                          outputs.index_select(0, positions_on(device(), rows))));
  }

  std::pair<at::Tensor, PairBatch> score_batch(const at::Tensor& outputs, std::int64_t update,
                                               std::span<const Index> pool, TimeSpent& time) {
    constexpr double kVoidScore = -1e4;  // no loss counts it
    at::Tensor table = fetch_rows(exchange(time), *site_.pairs, outputs);
    std::vector<Index> pool_rows(pool.size());
    if (site_.exchange.collectives->plan().has_one_rank()) {
      std::ranges::transform(pool, pool_rows.begin(), std::cref(owned_row_of_));
    } else if (!pool.empty()) {
      std::iota(pool_rows.begin(), pool_rows.end(), count_of(table_ids_));
      table = at::cat({table, share(outputs, pool, time)});
    }

    PairBatch batch = sampler_->batch(update, pool, pool_rows);
    at::Tensor scores = score_pairs(device(), decoder_, table, batch.rows);
    if (!batch.void_pairs.empty())
      scores = scores.index_fill(0, at::tensor(batch.void_pairs, at::kLong).to(scores.device()), kVoidScore);
    return {scores, std::move(batch)};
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
      candidates->place(share(outputs, sources, time), sources, of_sources);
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
  std::vector<GlobalId> table_ids_;       // without the pool's
  std::unique_ptr<PairSampler> sampler_;  // in training
  PairRows held_out_rows_;                // each split's positives, and then its negatives
};

}  // namespace

std::shared_ptr<Scorer> make_link_scorer(const LinkSettings& settings, const LinkMetrics& metrics,
                                         const ScoringSite& site) {
  return std::make_shared<LinkScorer>(settings, metrics, site);
}

}  // namespace graft
