#include "runtime/src/train/predictor.hpp"

#include <algorithm>
#include <cmath>

#include "comm/src/transport/control.hpp"
#include "core/src/io/files.hpp"
#include "runtime/src/job/job.hpp"
#include "runtime/src/output/console.hpp"
#include "runtime/src/output/run_folder.hpp"
#include "runtime/src/task/predictions.hpp"

namespace graft {

void predict(Transport& transport, const Config& config) {
  agree_with_first(transport, [&] {
    if (config.model.init_from.empty())
      throw InputError(
          "predict needs weights; name a run's folder in place of the dataset, or set model.init_from to its "
          "best.safetensors");
    make_output_folder(config.output);
    claim_output(config.output, prediction_files(config.output), config.overwrite);
  });
  Platform platform(transport, config);
  Job job(platform, config, {{kPrediction}});
  transport.set_phase("the prediction");
  const std::vector<std::string>& asked = config.predict.embeddings;
  Embeddings embeddings;
  for (const auto& [name, width] : job.trace().embeddings) {
    if (std::ranges::count(asked, name) + std::ranges::count(asked, "all") > 0)
      embeddings[name] = new_matrix(cpu_device(), 0, width);
  }
  TimeSpent time;
  const DatasetInfo& info = job.info();
  const at::Tensor scores = job.has_work() ? job.forward(kPrediction, 0, time, &embeddings).cpu()
                                           : new_matrix(cpu_device(), 0, info.schema.outputs);
  agree(transport, [&] {
    if (!std::ranges::all_of(matrix_of(scores).values(), [](float value) { return std::isfinite(value); }))
      throw InputError({config.model.init_from},
                       "these weights give scores that are not finite; use weights from before training diverged");
  });

  if (transport.rank() == 0) {
    for (const std::string& name : prediction_files(config.output)) std::filesystem::remove(config.output / name);
  }
  const auto write = [&](const std::string& name, const at::Tensor& rows) {
    write_vertex_rows(transport, config.output / (name + ".npy"), info.vertices, job.output_ids(kPrediction),
                      matrix_of(rows.cpu().contiguous()));
  };
  write("logits", scores);
  for (const auto& [name, rows] : embeddings) write(std::string(kEmbeddingsPrefix) + name, rows);
  if (transport.rank() != 0) return;
  write_prediction_table(config.output / "predictions.csv", config.output / "logits.npy", job.user_ids(), info.schema);
  print("Predictions are in " + config.output.string() + "\n");
}

}  // namespace graft
