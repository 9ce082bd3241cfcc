#include <ATen/ops/cat.h>

#include <numeric>

#include "core/src/graph/row_finder.hpp"
#include "core/src/util/invariant.hpp"
#include "runtime/src/device/tensors.hpp"
#include "runtime/src/model/decoders.hpp"
#include "runtime/src/ops/shared_rows.hpp"
#include "runtime/src/task/batches/moment_order.hpp"
#include "runtime/src/task/labelled_rows.hpp"
#include "runtime/src/task/link/decoding.hpp"
#include "runtime/src/task/subjects/subject_supervision.hpp"

namespace graft {
namespace {

std::vector<Index> rows_between(Index first, Index end) {
  std::vector<Index> rows(end - first);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

/// Its outputs have a row for each of the rank's rows of labels. All its passes are restrictions.
class SubjectScorer final : public LabelScorer {
 public:
  SubjectScorer(const LabelSettings& settings, const ScoringSite& site, SubjectSupervision own)
      : LabelScorer(settings, site), own_(std::move(own)) {
    std::vector<GlobalId> table(site.rows.vertices.begin(), site.rows.vertices.end());
    if (site.pairs != nullptr) std::ranges::copy(site.pairs->step().exchange.ghosts, std::back_inserter(table));
    const RowFinder row_of(table);
    for (Index row = 0; row < count_of(own_.vertices); ++row) {
      for (const GlobalId end : ends_of({&row, 1})) table_rows_.push_back(row_of(static_cast<Index>(to_integer(end))));
    }
    assert_invariant(std::ranges::count(table_rows_, -1) == 0, "the plan has the outputs of each subject");

    const DatasetInfo& info = *settings.info;
    if (site.purpose == kTraining)
      order_.emplace(own_.numbers,
                     info.schema.times.is_dated ? info.moments.sizes : std::vector{settings.batching->labels},
                     *settings.batching, hash_of(std::string_view("batches"), settings.seed));
  }

  std::unique_ptr<Batch> batch(std::int64_t update) override;

  at::Tensor run(const PassRunner& passes, TimeSpent& time) override {
    const at::NoGradGuard no_gradients;
    std::vector<at::Tensor> outputs{new_matrix(*site().exchange.device, 0, schema().outputs)};
    std::map<std::string, std::vector<at::Tensor>> embeddings;
    for (Index pass = 0, first = 0; pass < count_of(own_.ends_of_pass); first = own_.ends_of_pass[pass++]) {
      const std::vector<Index> rows = rows_between(first, own_.ends_of_pass[pass]);
      const auto [schedule, result] = passes.restricted(
          scope_of(rows, own_.moments_of_pass[pass], pick(own_.moments, rows), settings().info->labels_are_on_edges));
      outputs.push_back(outputs_of(*schedule, result, time));
      if (passes.embeddings == nullptr) continue;
      for (const auto& [name, values] : *passes.embeddings)
        embeddings[name].push_back(outputs_of(*schedule, values, time));
    }
    for (const auto& [name, parts] : embeddings) (*passes.embeddings)[name] = at::cat(parts);
    return at::cat(outputs);
  }

  std::span<const GlobalId> places() const override { return own_.places; }

  LabelledRows labels_of(std::span<const Index> rows) const {
    return {settings(), site(), own_.labels, rows, ends_of(rows)};
  }

  /// From the result of a pass that was restricted to the `scope_of` some rows.
  at::Tensor outputs_of(const PreparedSchedule& pass, const at::Tensor& result, TimeSpent& time) const {
    const Device& device = *site().exchange.device;
    const std::vector<Index>& ends = present(pass.restriction).targets;
    if (!schema().labels_pairs) return result.index_select(0, positions_on(device, ends));
    PairRows pairs{.relations = std::vector<Index>(ends.size() / 2)};
    for (std::size_t at = 0; at < ends.size(); ++at) (at % 2 == 0 ? pairs.sources : pairs.targets).push_back(ends[at]);
    const at::Tensor table =
        fetch_rows(site().exchange.timed(time).on(*pass.device), *pass.find(StepKind::pairs), result);
    return score_pairs(device, decoder_of(*site().model), table, std::move(pairs), schema().outputs).contiguous();
  }

 private:
  const DataSchema& schema() const { return settings().info->schema; }
  Index ends_in_row() const { return schema().labels_pairs ? 2 : 1; }

  LabelledRows& labelled() override {
    return labelled_ ? *labelled_ : labelled_.emplace(labels_of(rows_between(0, count_of(own_.places))));
  }

  std::vector<GlobalId> ends_of(std::span<const Index> rows) const {
    std::vector<GlobalId> ends;
    for (const Index row : rows) {
      ends.push_back(GlobalId{own_.vertices[row]});
      if (schema().labels_pairs) ends.push_back(GlobalId{own_.targets[row]});
    }
    return ends;
  }

  /// `moments_of_rows` are positions among the `moments`.
  PassScope scope_of(std::span<const Index> rows, std::vector<double> moments, std::span<const Index> moments_of_rows,
                     bool hides_pairs) const {
    PassScope scope{.hides_edges = hides_pairs, .moments = std::move(moments)};
    for (std::size_t at = 0; at < rows.size(); ++at) {
      for (Index end = 0; end < ends_in_row(); ++end) {
        scope.targets.push_back(table_rows_[(std::int64_t{rows[at]} * ends_in_row()) + end]);
        if (!moments_of_rows.empty()) scope.moments_of_targets.push_back(moments_of_rows[at]);
      }
      if (hides_pairs) std::ranges::copy(own_.hidden[rows[at]], std::back_inserter(scope.filter.hidden));
    }
    return scope;
  }

  SubjectSupervision own_;
  std::vector<Index> table_rows_;         // by row and end: among the model's outputs, or in the table of pairs
  std::optional<MomentOrder> order_;      // in training
  std::optional<LabelledRows> labelled_;  // from its first use
};

class SubjectBatch final : public LabelBatch {
 public:
  SubjectBatch(const SubjectScorer& scorer, std::span<const Index> rows, PassScope scope, std::int64_t update)
      : LabelBatch(scorer.share_of(update)),
        scorer_(&scorer),
        rows_(rows.begin(), rows.end()),
        scope_(std::move(scope)) {}

  PassScope scope() const override { return scope_; }
  void restrict_to(const PreparedSchedule& pass) override { pass_ = &pass; }
  at::Tensor outputs_of(const at::Tensor& result, TimeSpent& time) override {
    return scorer_->outputs_of(*pass_, result, time);
  }

 private:
  LabelledRows& labelled() override { return labelled_ ? *labelled_ : labelled_.emplace(scorer_->labels_of(rows_)); }

  const SubjectScorer* scorer_;
  std::vector<Index> rows_;
  PassScope scope_;
  const PreparedSchedule* pass_ = nullptr;
  std::optional<LabelledRows> labelled_;  // from its first use, since a batch may be drawn on another thread
};

std::unique_ptr<Batch> SubjectScorer::batch(std::int64_t update) {
  MomentOrder& order = present(order_);
  const auto [rows, moments] = order(update);
  std::vector<Index> moments_of_rows;
  for (const Index row : rows.first(schema().times.is_dated ? rows.size() : 0))
    moments_of_rows.push_back(
        static_cast<Index>(std::ranges::lower_bound(moments, order.moment_of(row)) - moments.begin()));
  PassScope scope = scope_of(rows, pick(settings().info->moments.of_training, moments), moments_of_rows,
                             settings().batching->hides_edges);
  return std::make_unique<SubjectBatch>(*this, rows, std::move(scope), update);
}

}  // namespace

std::shared_ptr<Scorer> make_subject_scorer(const LabelSettings& settings, const ScoringSite& site) {
  auto by_purpose = deserialize<std::vector<SubjectSupervision>>(*site.supervision);
  return std::make_shared<SubjectScorer>(settings, site, std::move(by_purpose.at(site.purpose)));
}

}  // namespace graft
