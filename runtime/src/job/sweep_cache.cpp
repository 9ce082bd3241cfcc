#include "runtime/src/job/sweep_cache.hpp"

#include "core/src/config/config_file.hpp"
#include "runtime/src/job/choices.hpp"

namespace graft {

std::shared_ptr<Inputs> SweepCache::inputs(const InputRequest& job) {
  const Config& config = job.config;
  const std::string of_model = info_of(config.model).reads_edge_features ? "with the edges' features" : "";
  const std::string key =
      settings_under(config, {"dataset.", "model.init_from"}) + of_model + std::to_string(learned_width(config.model));
  if (key == inputs_key_ && adapt_inputs(job, *inputs_)) return inputs_;

  const auto read = [&](const ReadRequest& request) {
    const std::string files_key =
        settings_under(config, {"dataset."},
                       {"dataset.split.seed", "dataset.split.method", "dataset.split.train", "dataset.split.val",
                        "dataset.normalize_features", "dataset.merge_weights", "dataset.scale_targets"}) +
        of_model;
    if (files_key != files_key_) {
      tables_ = {};
      tables_ = read_tables(request);
      files_key_ = files_key;
      ++readings_;
    }
    return tables_;
  };

  plan_key_.clear();
  plan_ = {};
  inputs_key_.clear();
  inputs_.reset();
  inputs_ = std::make_shared<Inputs>(read_inputs(job, read));
  inputs_key_ = key;
  return inputs_;
}

Plan SweepCache::plan(const PlanningJob& job, int ranks, const std::function<Plan()>& make) {
  // Dropout changes a step's cost a little, and where it changes the steps themselves, the identity tells.
  std::string key = settings_under(
      *job.config, {"model.", "link.", "plan.", "train.batch_size", "train.fanout", "train.updates_per_epoch"},
      {"model.dropout", "model.input_dropout", "model.alpha", "model.theta"});
  for (const PlanFact& fact : identify(job, ranks)) key += fact.value + "\n";
  if (!job.config->plan.defers_gradients) key += "no gradient is deferred";
  if (key == plan_key_) return plan_;
  plan_ = {};
  plan_ = make();
  plan_key_ = key;
  ++plans_;
  return plan_;
}

void SweepCache::set_cluster(Cluster cluster) {
  JobSources::set_cluster(std::move(cluster));
  plan_key_.clear();
}

}  // namespace graft
