#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

/// The settings of a run, with their defaults. docs/configuration.md describes each key.
namespace graft {

/// Columns by name, or by number from 1 (or from -1 at the end). Empty: the usual names.
struct ColumnOptions {
  std::string id;
  std::vector<std::string> label;
  std::string split;
  std::vector<std::string> features;
  std::vector<std::string> ignore;
  std::string source;
  std::string target;
  std::string weight;
};

struct TextOptions {
  std::string separator = "auto";
  std::string decimal = "auto";
  std::string headers = "auto";
  std::string comments = "auto";
};

struct SplitOptions {
  std::string pick;    // among those that the files have
  double train = 0.6;  // the rest is for drawing one
  double val = 0.2;
  std::int64_t seed = 0;
  std::string method = "shuffled";

  bool operator==(const SplitOptions&) const = default;
};

/// An undirected graph of communities and hubs. A vertex's class is its community. Its own features are too noisy to
/// tell the class well, so a model has to use the edges.
struct GeneratorOptions {
  static constexpr std::int64_t kMostVertices = 100'000'000;
  static constexpr std::int64_t kMost = 10'000;  // of each other count

  std::int64_t vertices = 0;  // 0: the dataset is not generated
  std::int64_t degree = 12;
  std::int64_t features = 64;
  std::int64_t classes = 8;
  std::int64_t seed = 0;
};

struct DatasetOptions {
  std::filesystem::path path;
  bool undirected = false;
  bool normalize_features = false;
  std::filesystem::path edges;
  std::filesystem::path nodes;
  std::filesystem::path features;
  std::string task = "auto";
  bool edge_weights = true;
  std::string merge_weights = "none";
  bool drop_unknown = false;
  std::string bipartite = "auto";
  std::vector<std::string> unlabelled;
  ColumnOptions columns;
  TextOptions text;
  SplitOptions split;
  GeneratorOptions generate;
  /// The keys whose values the weights brought. They describe the files that were trained on, so they give way where
  /// the files at hand are laid out differently.
  std::set<std::string> inherited;
};

/// What to call the dataset.
inline std::filesystem::path dataset_path(const DatasetOptions& options) {
  if (options.generate.vertices > 0) return "generated";
  return options.path.empty() ? options.edges : options.path;
}

struct ModelOptions {
  std::string type = "gcn";
  std::int64_t layers = 2;
  std::int64_t hidden = 64;
  std::int64_t heads = 1;
  double dropout = 0.5;
  double input_dropout = 0;
  std::string norm = "none";
  bool residual = false;
  std::filesystem::path init_from;
  std::map<std::string, std::string> options;  // a registered model's own
};

struct ScheduleOptions {
  std::string type = "constant";
  std::int64_t warmup_epochs = 0;
  std::int64_t step_epochs = 50;
  double step_factor = 0.5;
};

struct TrainOptions {
  std::int64_t epochs = 200;
  double lr = 0.01;
  double weight_decay = 0;
  std::int64_t seed = 0;
  std::int64_t eval_every = 1;
  std::int64_t checkpoint_every = 50;
  bool resume = false;
  double max_seconds = 0;  // 0: no budget
  ScheduleOptions schedule;
  std::vector<std::string> metrics;  // empty: the task's
  std::int64_t patience = 0;
  bool balance_classes = false;  // this and the next are the one key class_weights
  std::vector<double> class_weights;
  std::int64_t trace_epochs = 0;
};

struct PredictOptions {
  std::vector<std::string> embeddings;
};

struct PlanOptions {
  std::filesystem::path path;
  std::filesystem::path parts;
  std::string mapping = "tree";
  bool replicate = true;
  bool relay = true;
  bool partial_sums = true;
  bool prune = true;
  bool drop_ranks = true;
  bool adapt = true;
  std::int64_t coarsen_edges = 4'000'000;
  std::string recompute = "auto";
};

struct CommOptions {
  std::vector<std::string> planes;
  double timeout_seconds = 60;
  std::string compress = "none";
  std::string islands = "auto";
  std::string cuda_aware = "auto";
};

struct Config {
  DatasetOptions dataset;
  ModelOptions model;
  TrainOptions train;
  PredictOptions predict;
  std::vector<std::string> device{"auto"};  // for all ranks, or for each
  bool tf32 = false;
  std::int64_t threads = 0;       // 0: follow affinity and quota
  std::filesystem::path cluster;  // empty: measure
  PlanOptions plan;
  CommOptions comm;
  std::filesystem::path output;
  bool overwrite = false;

  std::set<std::string> given;  // the keys that the file or an override has set
};

inline bool measures_cluster(const Config& config) { return config.cluster.empty() && config.plan.path.empty(); }

/// Defaults, then the file, then the KEY=VALUE overrides. All paths in the result are absolute.
/// A dataset in place of the file stands for a file that sets dataset.path alone.
Config read_config(const std::filesystem::path& path, std::span<const std::string> overrides,
                   std::span<const std::string> model_types);

/// The first line of the config.yaml that a run saves.
inline constexpr std::string_view kRunConfigTitle = "# The settings of this run, as graft train resolved them.\n";

/// For predicting with a run's best weights, into its folder: its model, and its dataset unless the overrides name
/// another. Its cluster and plan are left behind. None if no run wrote `folder`.
std::optional<Config> read_run_config(const std::filesystem::path& folder, std::span<const std::string> overrides,
                                      std::span<const std::string> model_types);

void apply_overrides(Config& config, std::span<const std::string> overrides, std::span<const std::string> model_types);

/// Every key of `config`, as YAML that `parse_config` reads back. The dataset's inherited keys are left to the weights.
std::string to_yaml(const Config& config);
/// Each key's value, for comparing. Hosts may keep a file in different folders, so a path is only its last name.
std::map<std::string, std::string> in_brief(const Config& config);

Config parse_config(const std::string& yaml, std::span<const std::string> model_types);

/// KEY=VALUE for a message, quoted so that both a shell and YAML read the user's texts back as they are.
std::string override_text(const std::string& key, const std::vector<std::string>& values);

}  // namespace graft
