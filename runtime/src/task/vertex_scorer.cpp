#include "runtime/src/task/batches/batch_order.hpp"
#include "runtime/src/task/labelled_rows.hpp"

namespace graft {
namespace {

class VertexBatch final : public LabelBatch {
 public:
  /// It has these `rows` of the `planned` ones.
  VertexBatch(const LabelScorer& scorer, LabelledRows& planned, std::vector<Index> rows, std::int64_t update)
      : LabelBatch(scorer.share_of(update)), scorer_(&scorer), planned_(&planned), rows_(std::move(rows)) {}

  PassScope scope() const override { return {.targets = rows_}; }

  void restrict_to(const PreparedSchedule& pass) override {
    const std::span<const Index> results = pass.results();
    restricted_.emplace(scorer_->settings(), scorer_->site(), planned_->given(), results,
                        std::vector(pass.ids.begin(), pass.ids.begin() + std::ssize(results)));
  }

 private:
  LabelledRows& labelled() override { return restricted_ ? *restricted_ : *planned_; }

  const LabelScorer* scorer_;
  LabelledRows* planned_;
  std::vector<Index> rows_;
  std::optional<LabelledRows> restricted_;
};

class VertexScorer final : public LabelScorer {
 public:
  VertexScorer(const LabelSettings& settings, const ScoringSite& site, const Supervision& of_shard)
      : LabelScorer(settings, site),
        labelled_(settings, site, of_shard, site.rows.shard_rows,
                  {site.rows.vertices.begin(), site.rows.vertices.end()}) {
    if (site.purpose != kTraining || !settings.batching->restricts()) return;
    for (Index row = 0; row < count_of(site.rows.shard_rows); ++row) {
      if ((labelled_.given().splits[row] & bit_of(kTrain)) == 0) continue;
      training_rows_.push_back(row);
      numbers_.push_back(of_shard.training_numbers.empty() ? 0 : of_shard.training_numbers[site.rows.shard_rows[row]]);
    }
    order_.emplace(numbers_, *settings.batching, hash_of(std::string_view("batches"), settings.seed));
  }

  std::unique_ptr<Batch> batch(std::int64_t update) override {
    return std::make_unique<VertexBatch>(
        *this, labelled_, order_ ? pick(training_rows_, (*order_)(update)) : std::vector<Index>(), update);
  }

  std::span<const GlobalId> places() const override { return site().rows.vertices; }

 private:
  LabelledRows& labelled() override { return labelled_; }

  LabelledRows labelled_;
  // These are for updates that restrict their passes.
  std::vector<Index> training_rows_;
  std::vector<std::int64_t> numbers_;
  std::optional<BatchOrder> order_;
};

}  // namespace

std::shared_ptr<Scorer> make_vertex_scorer(const LabelSettings& settings, const ScoringSite& site) {
  return std::make_shared<VertexScorer>(settings, site, deserialize<Supervision>(*site.supervision));
}

}  // namespace graft
