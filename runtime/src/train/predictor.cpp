#include "runtime/src/train/predictor.hpp"

#include <ATen/ops/empty_like.h>

#include <algorithm>

#include "comm/src/transport/control.hpp"
#include "core/src/config/config_file.hpp"
#include "core/src/io/files.hpp"
#include "datasets/src/table/parquet/parquet_file.hpp"
#include "runtime/src/job/pass_in_blocks.hpp"
#include "runtime/src/output/console.hpp"
#include "runtime/src/output/run_folder.hpp"
#include "runtime/src/task/prediction_tables.hpp"
#include "runtime/src/task/vertex_rows.hpp"
#include "runtime/src/train/set_up.hpp"

namespace graft {
namespace {

constexpr std::string_view kEmbeddingsPrefix = "embeddings-";

/// Those of a prediction's files that can be told before the model is made.
std::vector<std::string> prediction_files(const Config& config) {
  const std::string ending = "." + name_of(config.predict.format);
  std::vector<std::string> names{"logits.npy",
                                 config.dataset.task == LabelKind::link ? "ids.csv" : "predictions" + ending};
  if (!config.predict.pairs.empty()) names.push_back("scores" + ending);
  if (config.predict.top_k > 0) names.push_back("recommendations" + ending);
  for (const std::string& layer : config.predict.embeddings)
    names.push_back(std::string(kEmbeddingsPrefix) + layer + ".npy");
  return names;
}

/// Collective. The scores lie on the device.
at::Tensor score(const SetUp& ready, PassRequest request) {
  PreparedRank& rank = *ready.rank;
  const Config& config = ready.config;
  rank.transport().set_phase("the prediction");
  request.dropout_seed = dropout_seed(config.train.seed, 0);
  TimeSpent time;
  at::Tensor scores = new_matrix(cpu_device(), 0, ready.info.schema.outputs);
  if (rank.has_work())
    scores =
        request.restricted ? rank.forward(request, time) : PassInBlocks(rank, request.purpose, false)(request, time);
  agree(rank.transport(), [&] {
    if (!has_finite_values(scores))
      throw InputError({config.model.init_from.empty() ? "the model" : config.model.init_from},
                       "these weights give scores that are not finite; use weights from before training diverged");
  });
  return scores;
}

}  // namespace

void require_weights(const std::string& command, const Config& config, const GivenModel& given) {
  if (!config.model.init_from.empty() || given) return;
  throw InputError(
      command +
      " needs weights; name a run's folder in place of the dataset, or set model.init_from to its best.safetensors");
}

Predictor::Predictor(const SetUp& ready)
    : ready_(&ready), scorer_(ready.rank->scorer(*ready.task, ready.supervision, kPrediction)) {}

Prediction Predictor::operator()(std::span<const Index> vertices, Embeddings& embeddings) {
  const PreparedRank& rank = *ready_->rank;
  const std::span<const GlobalId> outputs = rank.outputs(kPrediction).vertices;
  PassRequest request{.purpose = kPrediction, .hooks = {.embeddings = &embeddings}};
  if (vertices.empty() || !rank.has_work())
    return {scorer_->in_units_of_labels(score(*ready_, request)), {outputs.begin(), outputs.end()}};

  if (!restrictor_) {
    restrictor_ = std::make_unique<Restrictor>(rank.restrictor(kPrediction));
    row_of_ = std::make_unique<RowFinder>(outputs);
  }
  Prediction own;
  std::vector<Index> rows;
  for (std::int64_t place = 0; place < std::ssize(vertices); ++place) {
    const Index row = (*row_of_)(vertices[place]);
    if (row < 0) continue;
    own.places.push_back(GlobalId{place});
    rows.push_back(row);
  }
  request.restricted = rank.prepare(kPrediction, (*restrictor_)({.targets = rows, .has_whole_statistics = true}));
  const std::span<const Index> results = request.restricted->results();
  for (Index& row : rows) row = static_cast<Index>(std::ranges::lower_bound(results, row) - results.begin());

  const at::Tensor positions = positions_on(rank.device(), rows);
  own.scores = scorer_->in_units_of_labels(score(*ready_, request).index_select(0, positions));
  for (auto& [name, values] : embeddings) values = values.index_select(0, positions);
  return own;
}

at::Tensor Predictor::gather(std::span<const Index> vertices) {
  Embeddings none;
  const Prediction own = (*this)(vertices, none);
  Transport& transport = ready_->rank->transport();
  const std::int64_t rows = vertices.empty() ? ready_->info.vertices : std::ssize(vertices);
  at::Tensor all = new_matrix(cpu_device(), transport.rank() == 0 ? rows : 0, own.scores.size(1));
  const Matrix out = matrix_of(all);
  gather_vertex_rows(transport, own.places, {matrix_of(own.scores.cpu())},
                     [&](std::int64_t place, std::span<const float> row) { std::ranges::copy(row, out.row(place)); });
  return all;
}

void predict(Transport& transport, const Config& config, const GivenModel& given) {
  std::optional<OutputFolder> folder;
  agree_with_first(transport, [&] {
    require_weights("predict", config, given);
    if (config.predict.format == TableFormat::parquet) parquet_module(config.output);  // for its message
    keep_inputs(config, folder.emplace(config.output));
    folder->claim(prediction_files(config), config.overwrite);
    if (!config.overwrite) folder->claim(folder->files_of(kPredictCommand), false);
  });
  Platform platform(transport, config);
  JobSources sources;
  const SetUp ready = set_up(platform, config, {JobKind::predict, given}, sources);

  const std::vector<std::string>& asked = config.predict.embeddings;
  Embeddings embeddings;
  for (const auto& [name, width] : ready.rank->trace().embeddings) {
    if (std::ranges::count(asked, name) + std::ranges::count(asked, "all") > 0)
      embeddings[name] = new_matrix(cpu_device(), 0, width);
  }
  std::vector<Index> needed = ready.prediction_context.needed;
  broadcast(transport, needed);
  Predictor predictor(ready);
  const Prediction own = predictor(needed, embeddings);

  const PredictionFiles files{folder ? folder->stage() : config.output, config.predict.format, ready.user_ids,
                              &ready.prediction_context, needed};
  const auto write = [&](const std::filesystem::path& array, const at::Tensor& rows) {
    write_vertex_rows(transport, array, needed.empty() ? ready.info.vertices : std::ssize(needed), own.places,
                      {matrix_of(rows.cpu().contiguous())});
  };
  for (const auto& [name, rows] : embeddings) {
    const std::filesystem::path array = files.folder / (std::string(kEmbeddingsPrefix) + name + ".npy");
    write(array, rows);
    if (transport.rank() == 0 && files.format == TableFormat::parquet)
      write_embedding_table(files, array, std::filesystem::path(array).replace_extension(".parquet"));
  }
  write(files.folder / "logits.npy", own.scores);
  predictor.scorer().write_predictions(files, own.scores);
  agree_with_first(transport, [&] {
    if (folder) folder->publish(kPredictCommand);
    print("Predictions are in " + config.output.string() + "\n");
  });
}

std::filesystem::path evaluate(Transport& transport, const Config& config, const GivenModel& given) {
  std::filesystem::path folder = config.output;
  std::optional<OutputFolder> claimed;
  agree_with_first(transport, [&] {
    require_weights("evaluate", config, given);
    if (file_starts_with(folder / "config.yaml", kRunConfigTitle)) folder /= kEvaluationFolder;
    claimed.emplace(folder).claim(std::array<std::string, 1>{"summary.json"}, config.overwrite);
  });
  Platform platform(transport, config);
  JobSources sources;
  const SetUp ready = set_up(platform, config, {JobKind::evaluate, given}, sources);
  const Purpose purpose = ready.task->purpose_of_evaluating();
  const at::Tensor scores = score(ready, {.purpose = purpose});
  std::vector<MetricCounts> own(kSplits.size());
  if (TimeSpent time; ready.rank->has_work())
    own = ready.rank->scorer(*ready.task, ready.supervision, purpose)->count(scores, kSplits, Counting::in_full, time);

  const Assessment assessment = assess_together(ready, own);
  agree_with_first(transport, [&] {
    if (assessment.splits.empty())
      throw InputError({dataset_path(config.dataset)},
                       ready.info.schema.is_link() ? "no edge is held out; name some with dataset.test_edges"
                                                   : "no split has a labelled vertex; mark and label at least one");
    if (!claimed) return;
    write_file(claimed->stage() / "summary.json", summary_json(assessment));
    claimed->publish(kEvaluateCommand);
    print_assessment(assessment);
    print("The metrics are in " + (folder / "summary.json").string() + "\n");
  });
  return folder;
}

Assessment assess_together(const SetUp& ready, const std::vector<MetricCounts>& own) {
  Transport& transport = ready.rank->transport();
  std::vector<MetricCounts> all(kSplits.size());
  for (const std::vector<MetricCounts>& part : gather_on_first(transport, own)) {
    for (const Split split : kSplits) all[split] += part[split];
  }
  Assessment assessment = transport.rank() == 0 ? ready.task->assess(all) : Assessment();
  assessment.baseline = ready.baseline;
  return assessment;
}

}  // namespace graft
