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

void require_weights(const std::string& command, const Config& config, const GivenModel& given) {
  if (!config.model.init_from.empty() || given) return;
  throw InputError(
      command +
      " needs weights; name a run's folder in place of the dataset, or set model.init_from to its best.safetensors");
}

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
at::Tensor score_all(const SetUp& ready, const Config& config, Purpose purpose, Embeddings& embeddings) {
  PreparedRank& rank = *ready.rank;
  rank.transport().set_phase("the prediction");
  TimeSpent time;
  at::Tensor scores = rank.has_work() ? rank.forward({.purpose = purpose,
                                                      .dropout_seed = dropout_seed(config.train.seed, 0),
                                                      .hooks = {.embeddings = &embeddings}},
                                                     time)
                                      : new_matrix(cpu_device(), 0, ready.info.schema.outputs);
  agree(rank.transport(), [&] {
    if (!has_finite_values(scores))
      throw InputError({config.model.init_from.empty() ? "the model" : config.model.init_from},
                       "these weights give scores that are not finite; use weights from before training diverged");
  });
  return scores;
}

}  // namespace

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
  const at::Tensor scores = score_all(ready, config, kPrediction, embeddings);

  const OutputRows outputs = ready.rank->outputs(kPrediction);
  const PredictionFiles files{folder ? folder->stage() : config.output, config.predict.format, ready.user_ids,
                              &ready.prediction_context};
  for (const auto& [name, rows] : embeddings) {
    const std::filesystem::path array = files.folder / (std::string(kEmbeddingsPrefix) + name + ".npy");
    write_vertex_rows(transport, array, ready.info.vertices, outputs.vertices, {matrix_of(rows.cpu().contiguous())});
    if (transport.rank() == 0 && files.format == TableFormat::parquet)
      write_embedding_table(files, array, std::filesystem::path(array).replace_extension(".parquet"));
  }
  ready.rank->scorer(*ready.task, ready.supervision, kPrediction)->write_predictions(files, scores);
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
  Embeddings none;
  const Purpose purpose = ready.task->purpose_of_evaluating();
  const at::Tensor scores = score_all(ready, config, purpose, none);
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
  assessment.popularity = ready.baseline;
  return assessment;
}

}  // namespace graft
