#include <graft/core/config.hpp>

#include <spdlog/fmt/fmt.h>

#include <limits>
#include <set>

#include <graft/core/files.hpp>
#include <graft/core/ids.hpp>
#include <graft/core/text.hpp>

#include "fields.hpp"

namespace graft {
namespace {

constexpr std::int64_t kMaxWidth = 1 << 16;
constexpr std::int64_t kMaxEpochs = 1'000'000'000;
constexpr std::int64_t kMaxTracedEpochs = 10'000;
constexpr std::int64_t kMaxSeed = std::numeric_limits<std::int64_t>::max();

/// Adam works in float32.
double read_factor(const YamlValue& value) {
  return value.number([](double factor) { return factor >= 0 && factor <= 1e30; }, "a number from 0 to 1e30");
}

double read_share(const YamlValue& value) {
  return value.number([](double share) { return share >= 0 && share <= 1; }, "a number from 0 to 1");
}

YAML::Node in_one_line(const auto& list) {
  YAML::Node node(list);
  node.SetStyle(YAML::EmitterStyle::Flow);
  return node;
}

bool names_a_dataset(const std::filesystem::path& path) {
  static const std::set<std::string> endings{".npz",   ".gz",   ".csv",      ".tsv",     ".txt",   ".el",
                                             ".edges", ".edge", ".cites",    ".content", ".graph", ".mgraph",
                                             ".metis", ".mtx",  ".edgelist", ".tab",     ".dat",   ".self"};
  std::error_code absent;
  return std::filesystem::is_directory(path, absent) || endings.contains(lower_case(path.extension().string()));
}

/// Every key of a Config: how to read it and how to write it.
class Schema {
 public:
  Schema(Config& config, std::span<const std::string> model_types) {
    dataset(config.dataset);
    model(config.model, model_types);
    train(config.train);
    texts("predict.embeddings", config.predict.embeddings);
    device(config.device);
    flag("tf32", config.tf32);
    integer("threads", config.threads, 0, 4096);
    cluster(config.cluster);
    path("plan.path", config.plan.path);
    path("plan.parts", config.plan.parts);
    choice("plan.mapping", config.plan.mapping, {"tree", "flat", "equal"});
    flag("plan.replicate", config.plan.replicate);
    flag("plan.relay", config.plan.relay);
    flag("plan.partial_sums", config.plan.partial_sums);
    flag("plan.prune", config.plan.prune);
    flag("plan.drop_ranks", config.plan.drop_ranks);
    integer("plan.coarsen_edges", config.plan.coarsen_edges, 1, std::numeric_limits<std::int32_t>::max());
    flag("plan.adapt", config.plan.adapt);
    choice("plan.recompute", config.plan.recompute, {"auto", "true", "false"});
    texts("comm.planes", config.comm.planes);
    number("comm.timeout_seconds", config.comm.timeout_seconds, &YamlValue::positive);
    choice("comm.compress", config.comm.compress, {"none", "bf16"});
    choice("comm.islands", config.comm.islands, {"auto", "mpi", "gloo", "none"});
    choice("comm.cuda_aware", config.comm.cuda_aware, {"auto", "true", "false"});
    path("output", config.output);
    flag("overwrite", config.overwrite);
  }

  std::span<const Field> fields() const { return fields_; }
  const YAML::Node& values() const { return values_; }
  /// By key, in one line, and without folders.
  const std::map<std::string, std::string>& brief() const { return brief_; }

 private:
  void dataset(DatasetOptions& options) {
    path("dataset.path", options.path);
    flag("dataset.undirected", options.undirected);
    flag("dataset.normalize_features", options.normalize_features);
    path("dataset.edges", options.edges);
    path("dataset.nodes", options.nodes);
    path("dataset.features", options.features);
    choice("dataset.task", options.task, {"auto", "multiclass", "multilabel", "regression"});
    flag("dataset.edge_weights", options.edge_weights);
    choice("dataset.merge_weights", options.merge_weights, {"none", "sum", "max"});
    flag("dataset.drop_unknown", options.drop_unknown);
    text("dataset.columns.id", options.columns.id);
    texts("dataset.columns.label", options.columns.label);
    text("dataset.columns.split", options.columns.split);
    texts("dataset.columns.features", options.columns.features);
    texts("dataset.columns.ignore", options.columns.ignore);
    text("dataset.columns.source", options.columns.source);
    text("dataset.columns.target", options.columns.target);
    text("dataset.columns.weight", options.columns.weight);
    choice("dataset.text.separator", options.text.separator, {"auto", "comma", "tab", "semicolon", "bar", "space"});
    choice("dataset.text.decimal", options.text.decimal, {"auto", "point", "comma"});
    choice("dataset.text.headers", options.text.headers, {"auto", "all", "none", "edges", "nodes"});
    choice("dataset.text.comments", options.text.comments, {"auto", "skip", "none"});
    text("dataset.split.pick", options.split.pick);
    number("dataset.split.train", options.split.train, read_share);
    number("dataset.split.val", options.split.val, read_share);
    integer("dataset.split.seed", options.split.seed, 0, kMaxSeed);
    integer("dataset.generate.vertices", options.generate.vertices, 0, GeneratorOptions::kMostVertices);
    integer("dataset.generate.degree", options.generate.degree, 0, GeneratorOptions::kMost);
    integer("dataset.generate.features", options.generate.features, 1, GeneratorOptions::kMost);
    integer("dataset.generate.classes", options.generate.classes, 1, GeneratorOptions::kMost);
    integer("dataset.generate.seed", options.generate.seed, 0, kMaxSeed);
  }

  void model(ModelOptions& options, std::span<const std::string> types) {
    choice("model.type", options.type, {types.begin(), types.end()});
    integer("model.layers", options.layers, 1, kMaxSteps);
    integer("model.hidden", options.hidden, 1, kMaxWidth);
    integer("model.heads", options.heads, 1, kMaxWidth);
    probability("model.dropout", options.dropout);
    probability("model.input_dropout", options.input_dropout);
    choice("model.norm", options.norm, {"none", "batch", "layer"});
    flag("model.residual", options.residual);
    path("model.init_from", options.init_from);
    store(values_, "model.options", YAML::Node(options.options));
    brief_["model.options"] = YAML::Dump(in_one_line(options.options));
    fields_.push_back({"model.options.*", [&](const YamlValue& value) {
                         options.options[value.key().substr(std::size("model.options"))] = value.text();
                       }});
  }

  void train(TrainOptions& options) {
    integer("train.epochs", options.epochs, 1, kMaxEpochs);
    number("train.lr", options.lr, read_factor);
    number("train.weight_decay", options.weight_decay, read_factor);
    integer("train.seed", options.seed, 0, kMaxSeed);
    integer("train.eval_every", options.eval_every, 0, kMaxEpochs);
    integer("train.checkpoint_every", options.checkpoint_every, 0, kMaxEpochs);
    flag("train.resume", options.resume);
    number("train.max_seconds", options.max_seconds, &YamlValue::non_negative);
    choice("train.schedule.type", options.schedule.type, {"constant", "cosine", "step"});
    integer("train.schedule.warmup_epochs", options.schedule.warmup_epochs, 0, kMaxEpochs);
    integer("train.schedule.step_epochs", options.schedule.step_epochs, 1, kMaxEpochs);
    number("train.schedule.step_factor", options.schedule.step_factor, read_share);
    texts("train.metrics", options.metrics, {"accuracy", "micro_f1", "macro_f1", "roc_auc", "rmse", "loss"});
    integer("train.patience", options.patience, 0, kMaxEpochs);
    class_weights(options);
    integer("train.trace_epochs", options.trace_epochs, 0, kMaxTracedEpochs);
  }

  static void store(YAML::Node section, const std::string& key, const YAML::Node& value) {
    if (const auto dot = key.find('.'); dot == std::string::npos) {
      section[key] = value;
    } else {
      store(section[key.substr(0, dot)], key.substr(dot + 1), value);
    }
  }
  void add(const std::string& key, const YAML::Node& current, std::function<void(const YamlValue&)> read) {
    fields_.push_back({key, std::move(read)});
    store(values_, key, current);
    brief_[key] = YAML::Dump(current);
  }

  void text(const std::string& key, std::string& target) {
    add(key, target.empty() ? YAML::Node(YAML::NodeType::Null) : YAML::Node(target),
        [&](const YamlValue& value) { target = value.node().IsNull() ? "" : value.text(); });
  }
  /// A list, or one text that stands for a list of one. Without `choices`, any text will do.
  void texts(const std::string& key, std::vector<std::string>& target, const std::vector<std::string>& choices = {}) {
    add(key, in_one_line(target), [&, choices](const YamlValue& value) {
      target.clear();
      for (const YamlValue& element : value.node().IsScalar() ? std::vector{value} : value.list())
        target.push_back(choices.empty() ? element.text() : element.choice(choices));
    });
  }
  void class_weights(TrainOptions& options) {
    const YAML::Node current = options.balance_classes ? YAML::Node("balanced") : in_one_line(options.class_weights);
    add("train.class_weights", current, [&](const YamlValue& value) {
      options.class_weights.clear();
      const std::string word = lower_case(value.node().Scalar());
      options.balance_classes = word == "balanced";
      if (options.balance_classes || word == "none") return;
      if (value.node().IsScalar()) value.reject("balanced, or a list with a number for each class");
      for (const YamlValue& element : value.list()) options.class_weights.push_back(read_factor(element));
    });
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
    brief_[key] = quote((target.has_filename() ? target : target.parent_path()).filename().string());
  }
  void device(std::vector<std::string>& target) {
    add("device", target.size() == 1 ? YAML::Node(target.front()) : in_one_line(target), [&](const YamlValue& value) {
      target.clear();
      for (const YamlValue& element : value.node().IsScalar() ? std::vector{value} : value.list())
        target.push_back(element.choice(std::vector<std::string>{"auto", "cpu", "cuda"}));
      if (target.empty()) value.reject("auto, cpu or cuda, or a list with one of them for each rank");
    });
  }

  void cluster(std::filesystem::path& target) {
    add("cluster", YAML::Node(target.empty() ? "measure" : target.string()), [&](const YamlValue& value) {
      target = value.node().Scalar() == "measure" ? std::filesystem::path() : value.path();
    });
    brief_["cluster"] = target.empty() ? "measure" : quote(target.filename().string());
  }
  std::vector<Field> fields_;
  std::map<std::string, std::string> brief_;
  YAML::Node values_{YAML::NodeType::Map};
};

}  // namespace

void apply_overrides(Config& config, std::span<const std::string> overrides, std::span<const std::string> model_types) {
  const Schema schema(config, model_types);
  for (const std::string& text : overrides) {
    const YamlOrigin origin{.name = "override '" + text + "'", .has_lines = false};
    const auto equals = text.find('=');
    if (equals == std::string::npos || equals == 0)
      throw InputError({origin.name}, "expected KEY=VALUE, as in train.epochs=10");
    const std::string key = text.substr(0, equals);
    read_fields(YamlValue::parse(text.substr(equals + 1), origin, key), schema.fields(), key);
  }
}

Config read_config(const std::filesystem::path& path, std::span<const std::string> overrides,
                   std::span<const std::string> model_types) {
  Config config;
  const Schema schema(config, model_types);
  std::filesystem::path name = std::filesystem::absolute(path).lexically_normal();
  if (!name.has_filename()) name = name.parent_path();
  if (names_a_dataset(path)) {
    config.dataset.path = name;
  } else {
    read_fields(YamlValue::parse(read_file(path), {path, path.parent_path()}), schema.fields());
  }
  apply_overrides(config, overrides, model_types);
  // Files that the user names take the place of a generated graph.
  if (!config.dataset.path.empty() || !config.dataset.edges.empty()) config.dataset.generate.vertices = 0;
  if (dataset_path(config.dataset).empty())
    throw InputError({path}, "dataset.path is missing; name the dataset's file or folder");
  if (config.dataset.split.train + config.dataset.split.val > 1 + 1e-9)
    throw InputError({path}, "dataset.split.train and dataset.split.val add up to more than 1; lower one");
  if (config.train.patience > 0 && config.train.eval_every == 0)
    throw InputError({path}, "train.patience needs evaluations; set train.eval_every to 1 or more");

  if (config.output.empty()) config.output = std::filesystem::absolute("runs" / name.stem());
  return config;
}

std::string to_yaml(const Config& config) {
  Config copy = config;
  return YAML::Dump(Schema(copy, {}).values()) + "\n";
}

std::map<std::string, std::string> in_brief(const Config& config) {
  Config copy = config;
  return Schema(copy, {}).brief();
}

Config parse_config(const std::string& yaml, std::span<const std::string> model_types) {
  Config config;
  read_fields(YamlValue::parse(yaml, {"the configuration of rank 0"}), Schema(config, model_types).fields());
  return config;
}

}  // namespace graft
