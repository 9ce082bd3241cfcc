#include "runtime/src/train/predictor.hpp"

#include <ATen/ops/empty_like.h>

#include <algorithm>

#include "comm/src/transport/control.hpp"
#include "core/src/config/config_file.hpp"
#include "core/src/io/files.hpp"
#include "datasets/src/table/parquet/parquet_file.hpp"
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
  if (!config.predict.pairs.empty() && config.dataset.task == LabelKind::link) names.push_back("scores" + ending);
  if (config.predict.top_k > 0) names.push_back("recommendations" + ending);
  for (const std::string& layer : config.predict.embeddings)
    names.push_back(std::string(kEmbeddingsPrefix) + layer + ".npy");
  return names;
}

}  // namespace

void require_weights(const std::string& command, const Config& config, const GivenModel& given) {
  if (!config.model.init_from.empty() || given) return;
  throw InputError(
      command +
      " needs weights; name a run's folder in place of the dataset, or set model.init_from to its best.safetensors");
}

Predictor::Predictor(const SetUp& ready, Purpose purpose)
    : ready_(&ready), purpose_(purpose), scorer_(ready.rank->scorer(*ready.task, ready.supervision, purpose)) {}

PassInBlocks& Predictor::passes() {
  if (!passes_) passes_ = std::make_unique<PassInBlocks>(*ready_->rank, purpose_, false);
  return *passes_;
}

at::Tensor Predictor::score(Embeddings& embeddings,
                            const std::function<at::Tensor(PassRequest, TimeSpent&)>& run) const {
  const PreparedRank& rank = *ready_->rank;
  const Config& config = ready_->config;
  rank.transport().set_phase("the prediction");
  TimeSpent time;
  at::Tensor scores = new_matrix(cpu_device(), 0, ready_->info.schema.outputs);
  if (rank.has_work()) scores = run({purpose_, dropout_seed(config.train.seed, 0), {.embeddings = &embeddings}}, time);
  agree(rank.transport(), [&] {
    if (!has_finite_values(scores))
      throw InputError({config.model.init_from.empty() ? "the model" : config.model.init_from},
                       "these weights give scores that are not finite; use weights from before training diverged");
  });
  return scores;
}

at::Tensor Predictor::outputs(Embeddings& embeddings) {
  return score(embeddings,
               [&](PassRequest request, TimeSpent& time) { return passes()(*scorer_, std::move(request), time); });
}

Prediction Predictor::operator()(std::span<const Index> vertices, Embeddings& embeddings, std::optional<double> time) {
  PreparedRank& rank = *ready_->rank;
  if (vertices.empty() || !rank.has_work())
    return {scorer_->in_units_of_labels(outputs(embeddings)), {scorer_->places().begin(), scorer_->places().end()}};

  if (!row_of_) row_of_ = std::make_unique<RowFinder>(rank.outputs(purpose_).vertices);
  Prediction own;
  PassScope scope;
  if (ready_->info.schema.times.is_dated) scope.moments = {time.value_or(ready_->info.moments.latest)};
  for (std::int64_t place = 0; place < std::ssize(vertices); ++place) {
    const Index row = (*row_of_)(vertices[place]);
    if (row < 0) continue;
    own.places.push_back(GlobalId{place});
    scope.targets.push_back(row);
  }
  own.scores = scorer_->in_units_of_labels(score(embeddings, [&](PassRequest request, TimeSpent& spent) {
    request.restricted = passes().restricted_to(std::move(scope));
    const at::Tensor positions = positions_on(rank.device(), request.restricted->restriction.value().targets);
    const at::Tensor result = rank.forward(request, spent);
    for (auto& [name, values] : embeddings) values = values.index_select(0, positions);
    return result.index_select(0, positions);
  }));
  return own;
}

at::Tensor Predictor::gather(std::span<const Index> vertices, std::optional<double> time) {
  Embeddings none;
  const Prediction own = (*this)(vertices, none, time);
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
  const PredictionContext& context = ready.prediction_context;
  std::vector<Index> needed = ready.info.schema.has_subjects() ? std::vector<Index>() : context.needed;
  broadcast(transport, needed);
  const std::int64_t all_rows = ready.info.schema.has_subjects() ? context.subjects.size() : ready.info.vertices;
  Predictor predictor(ready);
  const Prediction own = predictor(needed, embeddings);

  const PredictionFiles files{folder ? folder->stage() : config.output, config.predict.format, ready.user_ids,
                              &ready.prediction_context, needed};
  const auto write = [&](const std::filesystem::path& array, const at::Tensor& rows) {
    write_vertex_rows(transport, array, needed.empty() ? all_rows : std::ssize(needed), own.places,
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
  Predictor predictor(ready, ready.task->purpose_of_evaluating());
  Embeddings none;
  const at::Tensor scores = predictor.outputs(none);
  std::vector<MetricCounts> own(kSplits.size());
  if (TimeSpent time; ready.rank->has_work()) own = predictor.scorer().count(scores, kSplits, Counting::in_full, time);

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
