#include "runtime/src/task/link/link_batch.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/log_sigmoid.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/tensor.h>

#include <numeric>

#include "runtime/src/device/tensors.hpp"
#include "runtime/src/model/decoders.hpp"
#include "runtime/src/ops/shared_rows.hpp"
#include "runtime/src/task/link/decoding.hpp"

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

/// Where there are other ranks, the pool's embeddings come after the rows of the table of pairs.
class LinkBatch final : public Batch {
 public:
  LinkBatch(const ScoringSite& site, LinkLoss loss, std::span<const GlobalId> table_ids, const RowFinder& owned_row_of,
            PairSampler& sampler, std::int64_t update)
      : site_(&site),
        loss_(loss),
        table_ids_(table_ids),
        fetch_(site.pairs),
        pool_(sampler.pool(update)),
        shared_(pool_, owned_row_of),
        appends_pool_(!site.exchange.collectives->plan().has_one_rank() && !pool_.empty()) {
    std::vector<Index> after_table(pool_.size());
    std::iota(after_table.begin(), after_table.end(), count_of(table_ids));
    pairs_ = sampler.batch(update, pool_, appends_pool_ ? after_table : shared_.rows);
  }

  PassScope scope() const override {
    PassScope needed{.targets = shared_.rows, .filter = {.hidden = pairs_.edges}, .moments = pairs_.moments};
    for (const std::vector<Index>* ends : {&pairs_.rows.sources, &pairs_.rows.targets})
      std::ranges::copy_if(*ends, std::back_inserter(needed.targets), [&](Index row) { return row < table_size(); });
    return needed;
  }

  void restrict_to(const PreparedSchedule& pass) override {
    const std::span<const Index> results = pass.results();
    const std::vector<Index> positions = positions_among(results, table_size());
    for (std::vector<Index>* rows : {&pairs_.rows.sources, &pairs_.rows.targets, &shared_.rows}) {
      for (Index& row : *rows) row = row < table_size() ? positions[row] : row - table_size() + count_of(results);
    }
    table_ids_ = restricted_ids_ = pick(table_ids_, results);
    fetch_ = pass.find(StepKind::pairs);
    device_ = pass.device;
  }

  TrainingLoss loss(const at::Tensor& outputs, TimeSpent& time) override {
    const at::Tensor loss = loss_of(loss_, score(outputs, time), pairs_);
    return {loss, at::ones_like(loss), [value = loss.detach()] { return MetricCounts{.loss = value.item<double>()}; }};
  }

  MetricCounts count(const at::Tensor& /*outputs*/) override { return {}; }

  Outputs with_labels(const at::Tensor& outputs, TimeSpent& time) override {
    const auto id_of = [&](Index row) -> std::int64_t {
      return row < table_size() ? to_integer(table_ids_[row]) : pool_[row - table_size()];
    };
    LabelledPairs labelled;
    for (Index at = 0; at < pairs_.rows.size(); ++at)
      labelled.add(id_of(pairs_.rows.sources[at]), id_of(pairs_.rows.targets[at]), at < pairs_.positives, kTrain);
    return labelled.with_scores(score(outputs, time));
  }

 private:
  Index table_size() const { return count_of(table_ids_); }

  at::Tensor score(const at::Tensor& outputs, TimeSpent& time) const {
    constexpr double kVoidScore = -1e4;  // no loss counts it
    const ExchangeContext exchange = site_->exchange.timed(time);
    at::Tensor table = fetch_rows(exchange.on(*device_), *fetch_, outputs);
    if (appends_pool_) table = at::cat({table, shared_.share(exchange, table)});
    at::Tensor scores = score_pairs(*exchange.device, decoder_of(*site_->model), table, pairs_.rows);
    if (pairs_.void_pairs.empty()) return scores;
    return scores.index_fill(0, at::tensor(pairs_.void_pairs, at::kLong).to(scores.device()), kVoidScore);
  }

  const ScoringSite* site_;
  LinkLoss loss_;
  std::span<const GlobalId> table_ids_;
  std::vector<GlobalId> restricted_ids_;
  PreparedStep* fetch_;
  Device* device_ = site_->exchange.device;  // of that step
  std::vector<Index> pool_;
  SharedVertices shared_;
  bool appends_pool_;
  PairBatch pairs_;
};

}  // namespace

SharedVertices::SharedVertices(std::span<const Index> vertices, const RowFinder& owned_row_of)
    : count(count_of(vertices)) {
  for (Index place = 0; place < count; ++place) {
    if (const Index row = owned_row_of(vertices[place]); row >= 0) {
      places.push_back(place);
      rows.push_back(row);
    }
  }
}

at::Tensor SharedVertices::share(const ExchangeContext& exchange, const at::Tensor& table) const {
  const at::Tensor own = table.index_select(0, positions_on(*exchange.device, rows));
  return sum_over_ranks(
      exchange, table.new_zeros({count, table.size(1)}).index_copy(0, positions_on(*exchange.device, places), own));
}

void LabelledPairs::add(std::int64_t source, std::int64_t target, bool is_positive, Split split) {
  ends_.insert(ends_.end(), {source, target});
  labels_.push_back(is_positive ? 1 : 0);
  splits_.push_back(split);
}

Outputs LabelledPairs::with_scores(const at::Tensor& scores) const {
  const at::Tensor splits = at::tensor(splits_, at::kByte).to(scores.device());
  return {scores.unsqueeze(1),
          at::tensor(labels_, at::kFloat).to(scores.device()).unsqueeze(1),
          at::tensor(ends_, at::kLong).view({scores.size(0), 2}).to(scores.device()),
          splits.eq(static_cast<int>(kTrain)),
          splits.eq(static_cast<int>(kValidation)),
          splits.eq(static_cast<int>(kTest))};
}

std::unique_ptr<Batch> draw_link_batch(const ScoringSite& site, LinkLoss loss, std::span<const GlobalId> table_ids,
                                       const RowFinder& owned_row_of, PairSampler& sampler, std::int64_t update) {
  return std::make_unique<LinkBatch>(site, loss, table_ids, owned_row_of, sampler, update);
}

}  // namespace graft
