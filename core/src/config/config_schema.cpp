#include "core/src/config/config_schema.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <limits>

#include "core/src/config/typed_keys.hpp"
#include "core/src/graph/ids.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

using enum KeyRole;

constexpr std::int64_t kMaxWidth = 1 << 16;
constexpr std::int64_t kMaxRecency = 4;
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

double read_probability(const YamlValue& value) {
  return value.number([](double p) { return p >= 0 && static_cast<float>(p) < 1; }, "a number from 0 to below 1");
}

YAML::Node text_or_null(const std::string& text) {
  return text.empty() ? YAML::Node(YAML::NodeType::Null) : YAML::Node(text);
}

std::vector<YamlValue> one_or_more(const YamlValue& value) {
  return value.node().IsScalar() ? std::vector{value} : value.list();
}

constexpr std::int64_t kMaxRowWidth = 1 << 16;
constexpr std::int64_t kMaxNegatives = 4096;
constexpr std::int64_t kMaxTopK = 10'000;

/// Each value is checked as its key checks it, and a path is made absolute.
void read_swept_values(const YamlValue& list, std::span<const std::string> model_types, SweptValues& swept) {
  const std::string key = list.key().substr(std::size("sweep"));
  if (list.node().IsMap()) {
    for (const auto& entry : list.node())
      read_swept_values(list.child(entry.second, list.key() + "." + entry.first.Scalar(), entry.first), model_types,
                        swept);
    return;
  }
  if (!key.starts_with("dataset.") && !key.starts_with("model.") && !key.starts_with("link.") &&
      !key.starts_with("train.") && !key.starts_with("plan."))
    throw InputError(
        list.location(),
        fmt::format("a sweep varies keys under dataset, model, link, train and plan, and not {}", quote(key)));

  swept.erase(key);
  for (const YamlValue& value : one_or_more(list)) {
    Config tried;
    read_fields(list.child(value.node(), key, value.node()), ConfigSchema(tried, model_types).fields(), key);
    const std::vector<Key> keys = keys_of(tried);
    const auto read = std::ranges::find(keys, key, &Key::name);
    const YAML::Node node = read != keys.end() && read->value.Scalar().starts_with('/') ? read->value : value.node();
    const std::string text = YAML::Dump(in_one_line(YAML::Clone(node)));
    if (std::ranges::count(swept[key], text) == 0) swept[key].push_back(text);
  }
}

template <class Enum>
std::vector<std::string> names_in(const std::vector<Enum>& values) {
  std::vector<std::string> names(values.size());
  std::ranges::transform(values, names.begin(), [](const Enum& value) { return std::string(name_of(value)); });
  return names;
}

}  // namespace

template <Named Enum>
void ConfigSchema::choice(KeyRole role, const std::string& key, Enum& target) {
  add(role, key, YAML::Node(name_of(target)), [&](const YamlValue& value) { target = value.choice<Enum>(); });
}

ConfigSchema::ConfigSchema(Config& config, std::span<const std::string> model_types) : given_(&config.given) {
  dataset(config.dataset);
  model(config.model, model_types);
  link(config.link);
  train(config.train);
  texts(kJob, "predict.embeddings", config.predict.embeddings);
  choice(kJob, "predict.format", config.predict.format);
  path(kJob, "predict.vertices", config.predict.vertices);
  path(kJob, "predict.pairs", config.predict.pairs);
  path(kJob, "predict.add", config.predict.add);
  texts(kJob, "predict.changed_columns", config.predict.changed_columns);
  integer(kJob, "predict.top_k", config.predict.top_k, 0, kMaxTopK);
  sweep(config.sweep, model_types);
  device(config.device);
  flag(kJob, "tf32", config.tf32);
  integer(kJob, "threads", config.threads, 0, 4096);
  cluster(config.cluster);
  plan(config.plan);
  comm(config.comm);
  path(kJob, "output", config.output);
  flag(kJob, "overwrite", config.overwrite);
}

void ConfigSchema::dataset(DatasetOptions& options) {
  path(kJob, "dataset.path", options.path);
  undirected(options.undirected);
  flag(kPreparation, "dataset.normalize_features", options.normalize_features);
  path(kFileName, "dataset.edges", options.edges);
  path(kFileName, "dataset.nodes", options.nodes);
  path(kFileName, "dataset.features", options.features);
  for (std::size_t split = 0; split < kEdgesNames.size(); ++split)
    path(kFileName, std::string("dataset.") + kEdgesNames.at(split), options.split_edges.at(split));
  for (std::size_t split = 0; split < kNegativesNames.size(); ++split)
    path(kFileName, std::string("dataset.") + kNegativesNames.at(split), options.split_negatives.at(split));
  for (std::size_t split = 0; split < kLabelsNames.size(); ++split)
    path(kFileName, std::string("dataset.") + kLabelsNames.at(split), options.split_labels.at(split));
  add(kLayout, "dataset.vertices", yaml_of(options.vertices),
      [&](const YamlValue& value) { read_vertex_type_key(value, options); });
  fields_.back().key += ".*";
  add(kLayout, "dataset.relations", yaml_of(options.relations),
      [&](const YamlValue& value) { read_relation_key(value, options); });
  fields_.back().key += ".*";
  add(kLayout, "dataset.labels", yaml_of(options.labels),
      [&](const YamlValue& value) { read_labels_key(value, options); });
  fields_.back().key += ".*";
  add(kPreparation, "dataset.time_step", options.time_step ? YAML::Node(*options.time_step) : YAML::Node("auto"),
      [&](const YamlValue& value) {
        options.time_step = value.text() == "auto" ? std::nullopt : std::optional(read_factor(value));
      });
  texts(kLayout, "dataset.link_relations", options.link_relations);
  task(options.task);
  flag(kPreparation, "dataset.edge_weights", options.edge_weights);
  flag(kPreparation, "dataset.edge_features", options.edge_features);
  encode(options.encode);
  choice(kPreparation, "dataset.merge_weights", options.merge_weights);
  choice(kPreparation, "dataset.scale_targets", options.scale_targets);
  choice(kLayout, "dataset.feature_order", options.feature_order);
  flag(kLayout, "dataset.drop_unknown", options.drop_unknown);
  choice(kLayout, "dataset.bipartite", options.bipartite);
  texts(kLayout, "dataset.unlabelled", options.unlabelled);

  text(kLayout, "dataset.columns.id", options.columns.id);
  texts(kLayout, "dataset.columns.label", options.columns.label);
  text(kLayout, "dataset.columns.split", options.columns.split);
  texts(kLayout, "dataset.columns.features", options.columns.features);
  texts(kLayout, "dataset.columns.ignore", options.columns.ignore);
  text(kLayout, "dataset.columns.source", options.columns.source);
  text(kLayout, "dataset.columns.target", options.columns.target);
  text(kLayout, "dataset.columns.weight", options.columns.weight);
  text(kLayout, "dataset.columns.time", options.columns.time);
  text(kLayout, "dataset.columns.relation", options.columns.relation);

  TextOptions& format = options.text;
  choice(kLayout, "dataset.text.separator", format.separator);
  choice(kLayout, "dataset.text.decimal", format.decimal);
  choice(kLayout, "dataset.text.headers", format.headers);
  choice(kLayout, "dataset.text.comments", format.comments);
  choice(kLayout, "dataset.text.dates", format.dates);
  choice(kLayout, "dataset.text.lists", format.lists);
  choice(kLayout, "dataset.text.spelling", format.spelling);

  text(kLayout, "dataset.split.pick", options.split.pick);
  choice(kLayout, "dataset.split.method", options.split.method);
  number(kLayout, "dataset.split.train", options.split.train, read_share);
  number(kLayout, "dataset.split.val", options.split.val, read_share);
  integer(kLayout, "dataset.split.seed", options.split.seed, 0, kMaxSeed);
  flag(kLayout, "dataset.split.isolate", options.split.isolate);
  text(kLayout, "dataset.split.val_from", options.split.val_from);
  text(kLayout, "dataset.split.test_from", options.split.test_from);

  integer(kJob, "dataset.generate.vertices", options.generate.vertices, 0, GeneratorOptions::kMostVertices);
  integer(kJob, "dataset.generate.degree", options.generate.degree, 0, GeneratorOptions::kMost);
  integer(kJob, "dataset.generate.features", options.generate.features, 1, GeneratorOptions::kMost);
  integer(kJob, "dataset.generate.classes", options.generate.classes, 1, GeneratorOptions::kMost);
  integer(kJob, "dataset.generate.seed", options.generate.seed, 0, kMaxSeed);
}

void ConfigSchema::model(ModelOptions& options, std::span<const std::string> types) {
  add(kModel, "model.type", YAML::Node(options.type),
      [&, known = std::vector(types.begin(), types.end())](const YamlValue& value) {
        options.type = value.choice(known);
      });
  integer(kModel, "model.layers", options.layers, 1, kMaxSteps);
  integer(kModel, "model.hidden", options.hidden, 1, kMaxWidth);
  integer(kModel, "model.heads", options.heads, 1, kMaxWidth);
  number(kJob, "model.dropout", options.dropout, read_probability);
  number(kJob, "model.input_dropout", options.input_dropout, read_probability);
  choice(kModel, "model.norm", options.norm);
  flag(kModel, "model.residual", options.residual);
  flag(kModel, "model.linear_residual", options.linear_residual);
  integer(kModel, "model.pre_layers", options.pre_layers, 0, kMaxSteps);
  integer(kModel, "model.post_layers", options.post_layers, 0, kMaxSteps);
  choice(kModel, "model.jk", options.jk);
  choice(kModel, "model.aggr", options.aggr);
  integer(kModel, "model.recency", options.recency, 0, kMaxRecency);
  integer(kModel, "model.hops", options.hops, 1, kMaxSteps);
  number(kModel, "model.alpha", options.alpha, read_share);
  number(kModel, "model.theta", options.theta, &YamlValue::positive);
  integer(kModel, "model.outputs", options.outputs, 0, kMaxRowWidth);
  integer(kModel, "model.embedding", options.embedding, 0, kMaxRowWidth);
  integer(kModel, "model.bases", options.bases, 0, kMaxWidth);
  choice(kModel, "model.by_relation", options.by_relation);
  path(kJob, "model.init_from", options.init_from);
  add(kModel, "model.options", in_one_line(options.options),
      [&](const YamlValue& value) { options.options[value.key().substr(std::size("model.options"))] = value.text(); });
  fields_.back().key = "model.options.*";
}

void ConfigSchema::link(LinkOptions& options) {
  text(kModel, "link.decoder", options.decoder);
  choice(kJob, "link.loss", options.loss);
  integer(kJob, "link.negatives", options.negatives, 1, kMaxNegatives);
  integer(kJob, "link.batch_size", options.batch_size, 0, std::numeric_limits<std::int32_t>::max());
  flag(kJob, "link.hide_pairs", options.hide_pairs);
  integer(kJob, "link.pool", options.pool, 0, std::numeric_limits<std::int32_t>::max());
}

void ConfigSchema::train(TrainOptions& options) {
  integer(kJob, "train.epochs", options.epochs, 1, kMaxEpochs);
  integer(kJob, "train.batch_size", options.batch_size, 0, std::numeric_limits<std::int32_t>::max());
  fanout(options.fanout);
  integer(kJob, "train.updates_per_epoch", options.updates_per_epoch, 0, std::numeric_limits<std::int32_t>::max());
  number(kJob, "train.lr", options.lr, read_factor);
  number(kJob, "train.weight_decay", options.weight_decay, read_factor);
  choice(kJob, "train.optimizer", options.optimizer);
  number(kJob, "train.clip_grad_norm", options.clip_grad_norm, read_factor);
  integer(kJob, "train.seed", options.seed, 0, kMaxSeed);
  integer(kJob, "train.eval_every", options.eval_every, 0, kMaxEpochs);
  integer(kJob, "train.checkpoint_every", options.checkpoint_every, 0, kMaxEpochs);
  flag(kJob, "train.resume", options.resume);
  number(kJob, "train.max_seconds", options.max_seconds, &YamlValue::non_negative);
  choice(kJob, "train.schedule.type", options.schedule.type);
  integer(kJob, "train.schedule.warmup_epochs", options.schedule.warmup_epochs, 0, kMaxEpochs);
  integer(kJob, "train.schedule.step_epochs", options.schedule.step_epochs, 1, kMaxEpochs);
  number(kJob, "train.schedule.step_factor", options.schedule.step_factor, read_share);
  metrics(options.metrics);
  integer(kJob, "train.patience", options.patience, 0, kMaxEpochs);
  class_weights(options);
  text(kJob, "train.positive_class", options.positive_class);
  flag(kJob, "train.favor_rare_class", options.favor_rare_class);
  integer(kJob, "train.trace_epochs", options.trace_epochs, 0, kMaxTracedEpochs);
  flag(kJob, "train.tensorboard", options.tensorboard);
}

void ConfigSchema::plan(PlanOptions& options) {
  path(kJob, "plan.path", options.path);
  path(kJob, "plan.parts", options.parts);
  choice(kJob, "plan.mapping", options.mapping);
  flag(kJob, "plan.replicate", options.replicate);
  flag(kJob, "plan.relay", options.relay);
  flag(kJob, "plan.partial_sums", options.partial_sums);
  flag(kJob, "plan.prune", options.prune);
  flag(kJob, "plan.drop_ranks", options.drop_ranks);
  integer(kJob, "plan.coarsen_edges", options.coarsen_edges, 1, std::numeric_limits<std::int32_t>::max());
  flag(kJob, "plan.adapt", options.adapt);
  choice(kJob, "plan.recompute", options.recompute);
  choice(kJob, "plan.offload", options.offload);
  choice(kJob, "plan.cache", options.cache);
}

void ConfigSchema::comm(CommOptions& options) {
  texts(kJob, "comm.planes", options.planes);
  number(kJob, "comm.timeout_seconds", options.timeout_seconds, &YamlValue::positive);
  choice(kJob, "comm.compress", options.compress);
  choice(kJob, "comm.islands", options.islands);
  choice(kJob, "comm.cuda_aware", options.cuda_aware);
}

void ConfigSchema::add(KeyRole role, const std::string& key, const YAML::Node& current, Reader read) {
  keys_.push_back({key, role, current, YAML::Dump(current)});
  fields_.push_back({key, [given = given_, key, read_value = std::move(read)](const YamlValue& value) {
                       read_value(value);
                       given->insert(key);
                     }});
}

void ConfigSchema::text(KeyRole role, const std::string& key, std::string& target) {
  add(role, key, text_or_null(target),
      [&](const YamlValue& value) { target = value.node().IsNull() ? "" : value.text(); });
}

void ConfigSchema::texts(KeyRole role, const std::string& key, std::vector<std::string>& target) {
  add(role, key, in_one_line(target), [&](const YamlValue& value) { target = value.texts(); });
}

void ConfigSchema::flag(KeyRole role, const std::string& key, bool& target) {
  add(role, key, YAML::Node(target), [&](const YamlValue& value) { target = value.boolean(); });
}

void ConfigSchema::integer(KeyRole role, const std::string& key, std::int64_t& target, std::int64_t least,
                           std::int64_t most) {
  add(role, key, YAML::Node(target), [&, least, most](const YamlValue& value) { target = value.integer(least, most); });
}

void ConfigSchema::number(KeyRole role, const std::string& key, double& target,
                          const std::function<double(const YamlValue&)>& read) {
  // YAML 1.1 readers take 1e-05 for text, and need 1.e-05.
  add(role, key, YAML::Node(fmt::format("{:#}", target)), [&, read](const YamlValue& value) { target = read(value); });
}

void ConfigSchema::path(KeyRole role, const std::string& key, std::filesystem::path& target) {
  add(role, key, text_or_null(target.string()), [&](const YamlValue& value) { target = value.path(); });
  keys_.back().brief = quote((target.has_filename() ? target : target.parent_path()).filename().string());
}

void ConfigSchema::fanout(std::vector<std::int64_t>& target) {
  add(kJob, "train.fanout", in_one_line(target), [&](const YamlValue& value) {
    const auto is_fanout = [](double count) {
      return count == kAllNeighbours || (count >= 1 && count <= kMaxVertices && count == std::floor(count));
    };
    target.clear();
    for (const YamlValue& hop : one_or_more(value))
      target.push_back(std::llround(hop.number(is_fanout, "a number of neighbours, or -1 for all")));
  });
}

void ConfigSchema::class_weights(TrainOptions& options) {
  const YAML::Node current = options.balance_classes ? YAML::Node("balanced") : in_one_line(options.class_weights);
  add(kJob, "train.class_weights", current, [&](const YamlValue& value) {
    options.class_weights.clear();
    const std::string word = lower_case(value.node().Scalar());
    options.balance_classes = word == "balanced";
    if (options.balance_classes || word == "none") return;
    if (value.node().IsScalar()) value.reject("balanced, or a list with a number for each class");
    for (const YamlValue& element : value.list()) options.class_weights.push_back(read_factor(element));
  });
}

void ConfigSchema::task(std::optional<LabelKind>& target) {
  add(kLayout, "dataset.task", YAML::Node(target ? name_of(*target) : "auto"), [&](const YamlValue& value) {
    std::vector<std::string> names{"auto"};
    std::ranges::copy(names_of(LabelKind()), std::back_inserter(names));
    target = value.choice(names) == "auto" ? std::nullopt : std::optional(value.choice<LabelKind>());
  });
}

void ConfigSchema::undirected(Undirected& target) {
  add(kPreparation, "dataset.undirected", YAML::Node(name_of(target)), [&](const YamlValue& value) {
    bool is_on = false;
    const bool is_flag = YAML::convert<bool>::decode(value.node(), is_on);
    target = is_flag ? (is_on ? Undirected::on : Undirected::off) : value.choice<Undirected>();
  });
}

void ConfigSchema::encode(EncodeOptions& target) {
  const std::string key = "dataset.encode";
  std::map<std::string, std::string> kinds;
  for (const auto& [column, kind] : target.kinds) kinds[column] = name_of(kind);
  const YAML::Node current = kinds.empty() ? YAML::Node(name_of(target.scope)) : in_one_line(kinds);

  add(kPreparation, key, current, [&](const YamlValue& value) {
    const std::string word = lower_case(value.node().Scalar());
    if (!value.node().IsMap() && !value.node().IsNull() && std::ranges::count(names_of(EncodeScope()), word) == 0)
      value.reject("tables, auto, none, or a kind for each column, as in {age: standard, city: category}");
    target = {};
    if (!value.node().IsNull()) target.scope = value.node().IsMap() ? EncodeScope::all : value.choice<EncodeScope>();
    for (const auto& entry : value.node()) {
      const std::string column = entry.first.Scalar();
      const YamlValue kind = value.child(entry.second, value.key() + "." + column, entry.first);
      if (!target.kinds.emplace(column, kind.choice<Encoding>()).second)
        throw InputError(kind.location(), fmt::format("the key '{}' is repeated; keep one", kind.key()));
    }
  });
  fields_.push_back({key + ".*", [&target, key, given = given_](const YamlValue& value) {
                       target.scope = EncodeScope::all;
                       target.kinds[value.key().substr(key.size() + 1)] = value.choice<Encoding>();
                       given->insert(key);
                     }});
}

void ConfigSchema::sweep(SweptValues& target, std::span<const std::string> model_types) {
  YAML::Node current(YAML::NodeType::Map);
  current.SetStyle(YAML::EmitterStyle::Flow);
  for (const auto& [key, values] : target) {
    for (const std::string& value : values) current[key].push_back(YAML::Load(value));
  }
  add(kJob, "sweep", current, [&, types = std::vector(model_types.begin(), model_types.end())](const YamlValue& value) {
    read_swept_values(value, types, target);
  });
  fields_.back().key = "sweep.*";
}

void ConfigSchema::metrics(std::vector<Metric>& target) {
  add(kJob, "train.metrics", in_one_line(names_in(target)), [&](const YamlValue& value) {
    target.clear();
    for (const YamlValue& element : one_or_more(value)) {
      const std::optional<Metric> metric = parse_metric(element.text());
      if (!metric) element.reject("one of " + metric_names());
      target.push_back(*metric);
    }
  });
}

void ConfigSchema::device(std::vector<DeviceWish>& target) {
  const YAML::Node current = target.size() == 1 ? YAML::Node(name_of(target.front())) : in_one_line(names_in(target));
  add(kJob, "device", current, [&](const YamlValue& value) {
    target.clear();
    for (const YamlValue& element : one_or_more(value)) target.push_back(element.choice<DeviceWish>());
    if (target.empty()) value.reject("auto, cpu or cuda, or a list with one of them for each rank");
  });
}

void ConfigSchema::cluster(std::filesystem::path& target) {
  add(kJob, "cluster", YAML::Node(target.empty() ? "measure" : target.string()), [&](const YamlValue& value) {
    target = value.node().Scalar() == "measure" ? std::filesystem::path() : value.path();
  });
  keys_.back().brief = target.empty() ? "measure" : quote(target.filename().string());
}

std::vector<Key> keys_of(Config config) {
  const ConfigSchema schema(config, {});
  return {schema.keys().begin(), schema.keys().end()};
}

}  // namespace graft
