#include "runtime/src/output/idle_keys.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>

#include "core/src/config/config_file.hpp"
#include "core/src/util/text.hpp"
#include "runtime/src/model/registry.hpp"

namespace graft {

void warn_of_idle_keys(const Config& config, const DataSchema& schema) {
  const std::map<std::string, std::string> defaults = in_brief({});
  const std::map<std::string, std::string> values = in_brief(config);
  std::map<std::string, std::vector<std::string>> idle;  // by what has no use for them
  const auto check = [&](const std::string& subject, bool has_use, const std::vector<std::string>& keys) {
    for (const std::string& key : keys) {
      if (!has_use && values.at(key) != defaults.at(key)) idle[subject].emplace_back(key);
    }
  };

  const ModelInfo model = info_of(config.model);
  for (const std::string& name : keys_listed_by(registered_models())) {
    const std::string key = "model." + name;
    // Stored runs bring a value that says there is nothing to do.
    if (values.contains(key) && values.at(key) != "false")
      check("the model " + config.model.type, reads_key(model, name), {key});
  }
  check("a task on vertices", schema.decodes_pairs(), {"model.outputs", "link.decoder"});
  check("a task without times", schema.times.is_dated, {"model.recency"});
  check(schema.labels_pairs ? "a task on labelled pairs" : "a task on vertices", schema.is_link(),
        {"link.loss", "link.negatives", "link.batch_size", "link.hide_pairs", "link.pool"});
  check("this schedule", config.train.schedule.type == ScheduleType::step,
        {"train.schedule.step_epochs", "train.schedule.step_factor"});
  for (const auto& [subject, keys] : idle) spdlog::warn("{} has no use for the keys {}", subject, quote_some(keys));
}

}  // namespace graft
