#include "core/src/config/recorded_keys.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/config/config_file.hpp"
#include "core/src/config/config_schema.hpp"
#include "core/src/config/earlier_defaults.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

std::string contradiction_text(const std::string& key, const std::string& trained, const std::string& given) {
  return fmt::format("{} is {} in these weights and {} in this job", key, trained, given);
}

InputError model_contradiction(const Config& config, const std::string& key, const std::string& trained,
                               const std::string& given) {
  return {{config.model.init_from},
          contradiction_text(key, trained, given) + "; leave the key out, and the weights' value is used"};
}

/// The configuration that the weights were trained under, with its files in the `folder` at hand.
Config trained_config(const RecordedKeys& recorded, const YamlOrigin& origin,
                      std::span<const std::string> model_types) {
  Config trained;
  const ConfigSchema schema(trained, model_types);
  for (const auto& [key, text] : recorded) {
    if (std::ranges::find(schema.keys(), key, &Key::name) == schema.keys().end())
      throw InputError({origin.name}, fmt::format("it was trained with the key {}; use a newer Graft", quote(key)));
    const YamlValue value = YamlValue::parse(text, origin, key);
    if (key == "model.type" && std::ranges::count(model_types, value.text()) == 0) {
      throw InputError({origin.name}, fmt::format("it is of the model {}, which this program lacks; run the program "
                                                  "that registers it",
                                                  quote(value.text())));
    }
    read_fields(value, schema.fields(), key);
  }
  return trained;
}

/// A registered model's own keys are given and inherited one by one.
void check_model_options(const Config& config, const ModelOptions& trained) {
  const auto mean_the_same = [](const std::string& a, const std::string& b) {
    bool flag_a = false;
    bool flag_b = false;
    if (YAML::convert<bool>::decode(YAML::Node(a), flag_a) && YAML::convert<bool>::decode(YAML::Node(b), flag_b))
      return flag_a == flag_b;
    return a == b || (parse_number(a) && parse_number(a) == parse_number(b));
  };
  for (const auto& [name, given] : config.model.options) {
    const auto found = trained.options.find(name);
    if (found == trained.options.end()) throw model_contradiction(config, "model.options." + name, "not set", given);
    if (!mean_the_same(found->second, given))
      throw model_contradiction(config, "model.options." + name, found->second, given);
  }
}

}  // namespace

RecordedKeys record_keys(const Config& config) {
  RecordedKeys recorded;
  for (const Key& key : keys_of(config)) {
    if (key.role == KeyRole::kJob || (key.role == KeyRole::kModel && config.model.type == kGivenModel)) continue;
    const bool names_a_file = key.role == KeyRole::kFileName && key.value.IsScalar();
    recorded[key.name] = names_a_file
                             ? YAML::Dump(YAML::Node(std::filesystem::path(key.value.Scalar()).filename().string()))
                             : key.brief;
  }
  return recorded;
}

void inherit_keys(Config& config, const RecordedKeys& recorded, std::span<const std::string> model_types) {
  // Weights pass between a given model and a registered one by their names and shapes alone.
  const bool inherits_model = config.model.type != kGivenModel && recorded.contains("model.type");
  RecordedKeys wanted = earlier_defaults_for(recorded);
  if (recorded.empty()) {  // the first version of weights records no keys, so none can contradict it
    for (const auto& [key, value] : wanted) {
      if (key.starts_with("dataset.") && !config.given.contains(key))
        apply_overrides(config, std::array{Choice{key, value}.assignment()}, {});
    }
    return;
  }
  wanted.insert(recorded.begin(), recorded.end());
  if (!inherits_model) std::erase_if(wanted, [](const auto& entry) { return entry.first.starts_with("model."); });

  const YamlOrigin origin{.name = config.model.init_from.empty() ? "the module's weights" : config.model.init_from,
                          .folder = config.dataset.path,
                          .has_lines = false};
  const Config trained = trained_config(wanted, origin, model_types);
  if (inherits_model) {
    check_model_options(config, trained.model);
    config.model.options = trained.model.options;
  }

  const std::set<std::string> given = config.given;
  const std::map<std::string, std::string> defaults = in_brief({});
  const std::map<std::string, std::string> now = in_brief(config);
  const ConfigSchema schema(config, model_types);
  for (const Key& key : keys_of(trained)) {
    if (key.role == KeyRole::kJob || (key.role == KeyRole::kModel && !inherits_model)) continue;
    const bool was_default = key.brief == defaults.at(key.name);

    const bool is_open = key.role != KeyRole::kLayout && now.at(key.name) == "auto" && key.name != "dataset.encode";
    if (!given.contains(key.name) || is_open) {
      std::error_code absent;
      const bool is_at_hand =
          !config.dataset.path.empty() && std::filesystem::is_regular_file(key.value.Scalar(), absent);
      if (key.role == KeyRole::kFileName && (!is_at_hand || now.at(key.name) != defaults.at(key.name))) continue;
      read_fields({key.value, origin, key.name, 0}, schema.fields(), key.name);
      if (key.role == KeyRole::kLayout && !was_default) config.dataset.inherited.insert(key.name);
    } else if (key.brief != now.at(key.name)) {
      if (key.role == KeyRole::kModel) throw model_contradiction(config, key.name, key.brief, now.at(key.name));
      if (key.name == "dataset.encode" && !was_default) {
        spdlog::warn("{}: {}; the weights' own encodings are used, so leave the key out", origin.name.string(),
                     contradiction_text(key.name, key.brief, now.at(key.name)));
        continue;
      }
      // Other files have other names, and may need a key that those of the training did without.
      const bool means_the_same =
          key.name == "dataset.undirected" && (key.brief == "false") == (now.at(key.name) == "false");
      if (!means_the_same && (key.role == KeyRole::kPreparation || (key.role == KeyRole::kLayout && !was_default))) {
        spdlog::warn("{}: {}; the job goes on with the latter, so leave the key out to have the data as in training",
                     origin.name.string(), contradiction_text(key.name, key.brief, now.at(key.name)));
      }
    }
  }
}

}  // namespace graft
