#include "runtime/src/output/idle_keys.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>

#include "core/src/config/config_file.hpp"
#include "core/src/util/text.hpp"

namespace graft {

void warn_of_idle_keys(const Config& config, const DataSchema& schema) {
  const std::map<std::string, std::string> defaults = in_brief({});
  const std::map<std::string, std::string> values = in_brief(config);
  std::map<std::string, std::vector<std::string>> idle;  // by what has no use for them
  const auto check = [&](const std::string& subject, bool has_use, std::initializer_list<const char*> keys) {
    for (const char* key : keys) {
      if (!has_use && values.at(key) != defaults.at(key)) idle[subject].emplace_back(key);
    }
  };

  const ModelOptions& model = config.model;
  const std::string name = "the model " + model.type;
  const auto is = [&](std::initializer_list<std::string_view> types) {
    return !model.is_builtin() || std::ranges::count(types, model.type) > 0;
  };
  check(name, is({"gcn", "sage", "gat", "gatv2", "gin", "rgcn"}),
        {"model.residual", "model.linear_residual", "model.pre_layers", "model.post_layers", "model.jk"});
  check(name, model.type != "gcnii" && model.type != "lightgcn", {"model.norm"});
  check(name, is({"sage", "rgcn"}), {"model.aggr"});
  check(name, is({"gat", "gatv2"}), {"model.heads"});
  check(name, is({"appnp"}), {"model.hops"});
  check(name, is({"appnp", "gcnii"}), {"model.alpha"});
  check(name, is({"gcnii"}), {"model.theta"});
  check(name, is({"rgcn"}), {"model.bases"});
  check(name,
        is({"sage", "gat", "rgcn"}) || model.by_relation != Toggle::on || !config.given.contains("model.by_relation"),
        {"model.by_relation"});
  check("a task on vertices", schema.is_link(),
        {"model.outputs", "link.decoder", "link.loss", "link.negatives", "link.batch_size", "link.pool"});
  check("this schedule", config.train.schedule.type == ScheduleType::step,
        {"train.schedule.step_epochs", "train.schedule.step_factor"});
  for (const auto& [subject, keys] : idle) spdlog::warn("{} has no use for the keys {}", subject, quote_some(keys));
}

}  // namespace graft
