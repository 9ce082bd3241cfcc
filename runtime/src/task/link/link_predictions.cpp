#include "runtime/src/task/link/link_predictions.hpp"

#include <ATen/ops/tensor.h>

#include <numeric>

#include "comm/src/transport/control.hpp"
#include "core/src/io/array_file.hpp"
#include "runtime/src/device/tensors.hpp"
#include "runtime/src/model/decoders.hpp"
#include "runtime/src/task/link/own_candidates.hpp"
#include "runtime/src/task/prediction_tables.hpp"
#include "runtime/src/task/vertex_names.hpp"
#include "runtime/src/task/vertex_rows.hpp"

namespace graft {
namespace {

/// The tables of pairs, on rank 0. It reads the embeddings that it needs back from their file.
class PairTables {
 public:
  PairTables(const PredictionFiles& files, const std::filesystem::path& embeddings)
      : files_(&files),
        embeddings_(open_file(embeddings)),
        names_(files, true),
        rows_(positions_among(files.vertices, files.vertices.empty() ? 0 : std::ranges::max(files.vertices) + 1)) {}

  std::vector<float> rows_of(std::span<const Index> vertices) {
    const std::int64_t width = embeddings_.shape().back();
    std::vector<float> rows(vertices.size() * width);
    for (std::size_t at = 0; at < vertices.size(); ++at)
      embeddings_.read_rows(rows_.empty() ? vertices[at] : rows_[vertices[at]],
                            std::span(rows).subspan(at * width, width));
    return rows;
  }

  void write_scores(const Device& device, Decoder* decoder) {
    constexpr std::size_t kPairsInBlock = 8192;
    const auto table = create("scores", {names_.column("source"), names_.column("target")});
    for (std::span<const Pair> rest = files_->prediction_context->pairs; !rest.empty();) {
      const std::span<const Pair> block = rest.first(std::min(kPairsInBlock, rest.size()));
      rest = rest.subspan(block.size());
      std::vector<Index> ends;
      PairRows rows;
      for (const Pair& pair : block) {
        rows.sources.push_back(count_of(ends));
        rows.targets.push_back(count_of(ends) + 1);
        rows.relations.push_back(pair.relation);
        ends.insert(ends.end(), {pair.source, pair.target});
      }

      const at::Tensor embeddings = at::tensor(rows_of(ends), floats_on(device)).view({std::ssize(ends), -1});
      const std::vector<float> scores = values_of(score_pairs(device, decoder, embeddings, std::move(rows)));
      for (std::size_t at = 0; at < block.size(); ++at)
        add_row(*table, {names_(block[at].source), names_(block[at].target)}, block[at], scores[at]);
    }
    table->commit();
  }

  void recommend(Index source, Index relation, std::span<const ScoredTarget> best) {
    for (std::int64_t rank = 0; const ScoredTarget& target : best)
      add_row(recommendations(), {names_(source), OutputCell(++rank), names_(target.vertex)},
              {source, target.vertex, relation}, target.score);
  }

  RowWriter& recommendations() {
    if (!recommendations_)
      recommendations_ = create("recommendations",
                                {names_.column("source"), {"rank", OutputColumn::kInteger}, names_.column("target")});
    return *recommendations_;
  }

 private:
  const std::vector<Relation>& relations() const { return files_->prediction_context->types.relations; }

  void add_row(RowWriter& table, std::vector<OutputCell> row, Pair pair, float score) const {
    row.emplace_back(score);
    if (!relations().empty()) row.emplace_back(relations()[pair.relation].name);
    names_.add_type(pair.source, row);
    names_.add_type(pair.target, row);
    table.add(row);
  }

  std::unique_ptr<RowWriter> create(const std::string& name, std::vector<OutputColumn> columns) const {
    columns.push_back({"score", OutputColumn::kFloat});
    if (!relations().empty()) columns.push_back({"relation"});
    names_.add_type_column("source_type", columns);
    names_.add_type_column("target_type", columns);
    return create_table(files_->folder / (name + "." + name_of(files_->format)), columns);
  }

  const PredictionFiles* files_;
  ArrayFile embeddings_;
  VertexNames names_;
  std::vector<Index> rows_;  // by vertex, unless the embeddings have all
  std::unique_ptr<RowWriter> recommendations_;
};

void write_ids(const PredictionFiles& files, std::int64_t rows) {
  const VertexNames ids(files);
  std::vector columns{ids.column("id")};
  ids.add_type_column("type", columns);
  const auto table = create_table(files.folder / "ids.csv", columns);
  for (std::int64_t at = 0; at < rows; ++at) {
    const std::int64_t vertex = files.vertex_of(at);
    std::vector row{ids(vertex)};
    ids.add_type(vertex, row);
    table->add(row);
  }
  table->commit();
}

/// The sources' embeddings go to all ranks, and each one's best candidates come back. Only rank 0 has `tables`.
void recommend_all(const ScoringSite& site, const OwnCandidates& candidates, std::span<const Index> sources,
                   Index relation, std::size_t count, PairTables* tables) {
  Transport& transport = *site.exchange.transport;
  while (!sources.empty()) {
    const std::span<const Index> block = sources.first(std::min<std::size_t>(kSourcesInBlock, sources.size()));
    sources = sources.subspan(block.size());
    std::vector<float> values = tables != nullptr ? tables->rows_of(block) : std::vector<float>();
    broadcast(transport, values);
    const at::Tensor rows = at::tensor(values, floats_on(*site.exchange.device)).view({std::ssize(block), -1});
    const auto by_rank = gather_on_first(transport, candidates.best(rows, block, count));

    for (std::size_t at = 0; tables != nullptr && at < block.size(); ++at) {
      std::vector<ScoredTarget> best;
      for (const auto& part : by_rank) best.insert(best.end(), part[at].begin(), part[at].end());
      std::ranges::sort(best, std::less());
      tables->recommend(block[at], relation, std::span(best).first(std::min(count, best.size())));
    }
  }
}

}  // namespace

void write_link_predictions(const LinkSettings& settings, const ScoringSite& site, const LinkSupervision& own,
                            const PredictionFiles& files, const at::Tensor& outputs) {
  const at::NoGradGuard no_gradients;
  Transport& transport = *site.exchange.transport;
  const Device& device = *site.exchange.device;
  const std::filesystem::path embeddings = files.folder / "logits.npy";

  Decoder* const decoder = decoder_of(*site.model);
  if (decoder != nullptr) decoder->eval();  // a rank without work has run no pass
  std::optional<PairTables> tables;
  if (transport.rank() == 0) {
    tables.emplace(files, embeddings);
    write_ids(files, files.vertices.empty() ? settings.info.vertices : std::ssize(files.vertices));
    if (files.format == TableFormat::parquet)
      write_embedding_table(files, embeddings, files.folder / "embeddings.parquet");
    if (!settings.predict.pairs.empty()) tables->write_scores(device, decoder);
  }
  if (settings.predict.top_k == 0) return;

  std::vector<Index> asked = transport.rank() == 0 ? files.prediction_context->vertices : std::vector<Index>();
  broadcast(transport, asked);
  for (const Index relation : own.domain.predicted) {
    const VertexSet& all = own.domain.of(relation).sources;
    std::vector<Index> sources(asked.empty() ? all.size : 0);
    for (Index place = 0; Index& source : sources) source = all[place++];
    std::ranges::copy_if(asked, std::back_inserter(sources), [&](Index vertex) { return all.contains(vertex); });
    recommend_all(site, OwnCandidates(device, decoder, outputs, site.rows.vertices, own, relation), sources, relation,
                  settings.predict.top_k, tables ? &*tables : nullptr);
  }
  if (tables) tables->recommendations().commit();
}

}  // namespace graft
