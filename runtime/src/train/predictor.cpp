#include "runtime/src/train/predictor.hpp"

#include <algorithm>
#include <cmath>

#include "comm/src/transport/control.hpp"
#include "core/src/io/files.hpp"
#include "runtime/src/output/console.hpp"
#include "runtime/src/output/run_folder.hpp"
#include "runtime/src/task/predictions.hpp"
#include "runtime/src/train/set_up.hpp"

namespace graft {

void predict(Transport& transport, const Config& config, const GivenModel& given) {
  agree_with_first(transport, [&] {
    if (config.model.init_from.empty() && !given)
      throw InputError(
          "predict needs weights; name a run's folder in place of the dataset, or set model.init_from to its "
          "best.safetensors");
    make_output_folder(config.output);
    claim_output(config.output, prediction_files(config.output), config.overwrite);
  });

  Platform platform(transport, config);
  const SetUp ready = set_up(platform, config, {.purposes = {kPrediction}, .given = given});
  PreparedRank& rank = *ready.rank;
  transport.set_phase("the prediction");
  const std::vector<std::string>& asked = config.predict.embeddings;
  Embeddings embeddings;
  for (const auto& [name, width] : rank.trace().embeddings) {
    if (std::ranges::count(asked, name) + std::ranges::count(asked, "all") > 0)
      embeddings[name] = new_matrix(cpu_device(), 0, width);
  }

  TimeSpent time;
  const DatasetInfo& info = ready.info;
  const at::Tensor scores = rank.has_work() ? rank.forward({.purpose = kPrediction,
                                                            .dropout_seed = dropout_seed(config.train.seed, 0),
                                                            .hooks = {.embeddings = &embeddings}},
                                                           time)
                                                  .cpu()
                                            : new_matrix(cpu_device(), 0, info.schema.outputs);
  agree(transport, [&] {
    if (!std::ranges::all_of(matrix_of(scores).values(), [](float value) { return std::isfinite(value); }))
      throw InputError({config.model.init_from.empty() ? "the model" : config.model.init_from},
                       "these weights give scores that are not finite; use weights from before training diverged");
  });

  if (transport.rank() == 0) {
    for (const std::string& name : prediction_files(config.output)) std::filesystem::remove(config.output / name);
  }
  const OutputRows outputs = rank.outputs(kPrediction);
  for (const auto& [name, rows] : embeddings) {
    write_vertex_rows(transport, config.output / (std::string(kEmbeddingsPrefix) + name + ".npy"), info.vertices,
                      outputs.vertices, matrix_of(rows.cpu().contiguous()));
  }
  ready.task->write_predictions(transport, config.output, outputs, matrix_of(scores), ready.user_ids);
  if (transport.rank() == 0) print("Predictions are in " + config.output.string() + "\n");
}

}  // namespace graft
