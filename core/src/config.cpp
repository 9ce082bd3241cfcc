#include <graft/core/config.hpp>

#include <spdlog/fmt/fmt.h>

#include <limits>

#include <graft/core/files.hpp>
#include <graft/core/ids.hpp>

#include "fields.hpp"

namespace graft {
namespace {

constexpr std::int64_t kMaxWidth = 1 << 16;
constexpr std::int64_t kMaxEpochs = 1'000'000'000;

/// Adam works in float32.
double read_factor(const YamlValue& value) {
  return value.number([](double factor) { return factor >= 0 && factor <= 1e30; }, "a number from 0 to 1e30");
}

/// Every key of a Config: how to read it and how to write it.
class Schema {
 public:
  Schema(Config& config, std::span<const std::string> model_types) {
    path("dataset.path", config.dataset.path);
    flag("dataset.undirected", config.dataset.undirected);
    flag("dataset.normalize_features", config.dataset.normalize_features);
    choice("model.type", config.model.type, {model_types.begin(), model_types.end()});
    integer("model.layers", config.model.layers, 1, kMaxSteps);
    integer("model.hidden", config.model.hidden, 1, kMaxWidth);
    integer("model.heads", config.model.heads, 1, kMaxWidth);
    probability("model.dropout", config.model.dropout);
    probability("model.input_dropout", config.model.input_dropout);
    choice("model.norm", config.model.norm, {"none"});
    path("model.init_from", config.model.init_from);
    integer("train.epochs", config.train.epochs, 1, kMaxEpochs);
    number("train.lr", config.train.lr, read_factor);
    number("train.weight_decay", config.train.weight_decay, read_factor);
    integer("train.seed", config.train.seed, 0, std::numeric_limits<std::int64_t>::max());
    integer("train.eval_every", config.train.eval_every, 0, kMaxEpochs);
    integer("train.checkpoint_every", config.train.checkpoint_every, 0, kMaxEpochs);
    flag("train.resume", config.train.resume);
    choice("device", config.device, {"auto", "cpu"});
    integer("threads", config.threads, 0, 4096);
    cluster(config.cluster);
    path("plan.path", config.plan.path);
    choice("plan.mapping", config.plan.mapping, {"tree", "flat", "equal"});
    flag("plan.replicate", config.plan.replicate);
    flag("plan.relay", config.plan.relay);
    flag("plan.partial_sums", config.plan.partial_sums);
    flag("plan.prune", config.plan.prune);
    flag("plan.drop_ranks", config.plan.drop_ranks);
    planes(config.comm.planes);
    number("comm.timeout_seconds", config.comm.timeout_seconds, &YamlValue::positive);
    choice("comm.compress", config.comm.compress, {"none", "bf16"});
    path("output", config.output);
    flag("overwrite", config.overwrite);
  }

  std::span<const Field> fields() const { return fields_; }
  const YAML::Node& values() const { return values_; }

 private:
  void add(const std::string& key, const YAML::Node& current, std::function<void(const YamlValue&)> read) {
    fields_.push_back({key, std::move(read)});
    const auto dot = key.find('.');
    YAML::Node slot = dot == std::string::npos ? values_[key] : values_[key.substr(0, dot)][key.substr(dot + 1)];
    slot = current;
  }

  void flag(const std::string& key, bool& target) {
    add(key, YAML::Node(target), [&](const YamlValue& value) { target = value.boolean(); });
  }
  void integer(const std::string& key, std::int64_t& target, std::int64_t least, std::int64_t most) {
    add(key, YAML::Node(target), [&, least, most](const YamlValue& value) { target = value.integer(least, most); });
  }
  void number(const std::string& key, double& target, const std::function<double(const YamlValue&)>& read) {
    // YAML 1.1 readers take 1e-05 for text, and need 1.e-05.
    add(key, YAML::Node(fmt::format("{:#}", target)), [&, read](const YamlValue& value) { target = read(value); });
  }
  void probability(const std::string& key, double& target) {
    number(key, target, [](const YamlValue& value) {
      return value.number([](double p) { return p >= 0 && static_cast<float>(p) < 1; }, "a number from 0 to below 1");
    });
  }
  void choice(const std::string& key, std::string& target, const std::vector<std::string>& choices) {
    add(key, YAML::Node(target), [&, choices](const YamlValue& value) { target = value.choice(choices); });
  }
  void path(const std::string& key, std::filesystem::path& target) {
    add(key, target.empty() ? YAML::Node(YAML::NodeType::Null) : YAML::Node(target.string()),
        [&](const YamlValue& value) { target = value.path(); });
  }
  void cluster(std::filesystem::path& target) {
    add("cluster", YAML::Node(target.empty() ? "measure" : target.string()), [&](const YamlValue& value) {
      target = value.node().Scalar() == "measure" ? std::filesystem::path() : value.path();
    });
  }
  void planes(const std::vector<std::string>& current) {
    add("comm.planes", YAML::Node(current), [](const YamlValue& value) {
      if (!value.list().empty()) value.reject("[], because MPI carries all traffic in this version");
    });
  }

  std::vector<Field> fields_;
  YAML::Node values_;
};

}  // namespace

Config read_config(const std::filesystem::path& path, std::span<const std::string> overrides,
                   std::span<const std::string> model_types) {
  Config config;
  const Schema schema(config, model_types);
  read_fields(YamlValue::parse(read_file(path), {path, path.parent_path()}), schema.fields());
  for (const std::string& text : overrides) {
    const YamlOrigin origin{.name = "override '" + text + "'", .has_lines = false};
    const auto equals = text.find('=');
    if (equals == std::string::npos || equals == 0)
      throw InputError({origin.name}, "expected KEY=VALUE, as in train.epochs=10");
    const std::string key = text.substr(0, equals);
    read_fields(YamlValue::parse(text.substr(equals + 1), origin, key), schema.fields(), key);
  }
  if (config.dataset.path.empty())
    throw InputError({path}, "dataset.path is missing; name a .npz file or a folder of .npy files");
  if (config.train.resume)
    throw InputError({path}, "this version cannot resume; start from weights with model.init_from");
  if (config.output.empty()) config.output = std::filesystem::absolute("runs" / path.stem());
  return config;
}

std::string to_yaml(const Config& config) {
  Config copy = config;
  return YAML::Dump(Schema(copy, {}).values()) + "\n";
}

Config parse_config(const std::string& yaml, std::span<const std::string> model_types) {
  Config config;
  read_fields(YamlValue::parse(yaml, {"the configuration of rank 0"}), Schema(config, model_types).fields());
  return config;
}

}  // namespace graft
