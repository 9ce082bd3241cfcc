#include "runtime/src/job/reuse.hpp"

#include "core/src/config/config_file.hpp"

namespace graft {

std::shared_ptr<const Inputs> Reuse::inputs(const Config& config, const ModelMaker& make_model,
                                            const GivenModel& given) {
  const std::string key = settings_under(config, {"dataset."}) + std::to_string(config.model.learned_width());
  const auto has_other_embeddings = [&](const DataSchema& schema) {
    return schema.is_link() && !given && schema.outputs != config.model.output_width();
  };
  if (key == inputs_key_ && !has_other_embeddings(inputs_->dataset.info.schema)) {
    if (given) given.examine(inputs_->dataset);
    return inputs_;
  }

  const auto read = [&](const ReadRequest& request) {
    const std::string files_key =
        settings_under(config, {"dataset."},
                       {"dataset.split.seed", "dataset.split.method", "dataset.split.train", "dataset.split.val",
                        "dataset.normalize_features", "dataset.merge_weights"});
    if (files_key != files_key_) {
      raw_ = {};
      raw_ = read_raw(request);
      files_key_ = files_key;
      ++readings_;
    }
    return raw_;
  };

  plan_key_.clear();
  plan_ = {};
  inputs_.reset();
  inputs_ = std::make_shared<const Inputs>(read_inputs(config, DataUse::training, make_model, given, read));
  inputs_key_ = key;
  return inputs_;
}

const Plan& Reuse::plan(const PlanningJob& job, int ranks, const std::function<Plan()>& make) {
  // Dropout changes a step's cost a little, and where it changes the steps themselves, the identity tells.
  std::string key = settings_under(*job.config, {"model.", "link.", "plan."},
                                   {"model.dropout", "model.input_dropout", "model.alpha", "model.theta"});
  for (const PlanFact& fact : identify(job, ranks)) key += fact.value + "\n";
  if (job.config->train.clip_grad_norm > 0) key += "no gradient is deferred";
  if (key == plan_key_) return plan_;
  plan_ = {};
  plan_ = make();
  plan_key_ = key;
  ++plans_;
  return plan_;
}

void Reuse::set_cluster(Cluster cluster) {
  cluster_ = std::move(cluster);
  plan_key_.clear();
}

}  // namespace graft
