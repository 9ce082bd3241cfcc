#include "runtime/src/job/reuse.hpp"

#include "core/src/config/config_file.hpp"
#include "runtime/src/job/choices.hpp"

namespace graft {

std::shared_ptr<const Inputs> Reuse::inputs(const Config& config, const ModelMaker& make_model,
                                            const GivenModel& given) {
  const std::string of_model = config.model.may_read_edge_features() ? "with the edges' features" : "";
  const std::string key =
      settings_under(config, {"dataset."}) + of_model + std::to_string(config.model.learned_width());
  const auto suits_model = [&](const Dataset& dataset) {
    const ModelOptions model = with_choices(config, choose_model(config, dataset), model_types()).model;
    const DataSchema& schema = dataset.info.schema;
    return schema.learned_width == model.learned_width() &&
           (!schema.is_link() || given || schema.outputs == model.output_width());
  };
  if (key == inputs_key_ && suits_model(inputs_->dataset)) {
    if (given) given.examine(inputs_->dataset);
    return inputs_;
  }

  const auto read = [&](const ReadRequest& request) {
    const std::string files_key =
        settings_under(config, {"dataset."},
                       {"dataset.split.seed", "dataset.split.method", "dataset.split.train", "dataset.split.val",
                        "dataset.normalize_features", "dataset.merge_weights", "dataset.scale_targets"}) +
        of_model;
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
