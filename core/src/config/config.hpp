#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/src/config/comm_options.hpp"
#include "core/src/config/dataset_options.hpp"
#include "core/src/config/device_options.hpp"
#include "core/src/config/model_options.hpp"
#include "core/src/config/plan_options.hpp"
#include "core/src/config/train_options.hpp"

/// The settings of a run, with their defaults. `graft keys` describes each key.
namespace graft {

struct PredictOptions {
  std::vector<std::string> embeddings;
};

struct Config {
  DatasetOptions dataset;
  ModelOptions model;
  TrainOptions train;
  PredictOptions predict;
  std::vector<DeviceWish> device{DeviceWish::automatic};  // for all ranks, or for each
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

}  // namespace graft
