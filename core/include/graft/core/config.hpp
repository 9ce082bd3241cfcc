#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

/// The settings of a run, with their defaults. docs/configuration.md describes each key.
namespace graft {

struct DatasetOptions {
  std::filesystem::path path;
  bool undirected = false;
  bool normalize_features = false;
};

struct ModelOptions {
  std::string type = "gcn";
  std::int64_t layers = 2;
  std::int64_t hidden = 64;
  std::int64_t heads = 1;
  double dropout = 0.5;
  double input_dropout = 0;
  std::string norm = "none";
  std::filesystem::path init_from;
};

struct TrainOptions {
  std::int64_t epochs = 200;
  double lr = 0.01;
  double weight_decay = 0;
  std::int64_t seed = 0;
  std::int64_t eval_every = 1;
  std::int64_t checkpoint_every = 50;
  bool resume = false;
};

struct PlanOptions {
  std::filesystem::path path;
  std::string mapping = "tree";
  bool replicate = true;
  bool relay = true;
  bool partial_sums = true;
  bool prune = true;
  bool drop_ranks = true;
};

struct CommOptions {
  std::vector<std::string> planes;
  double timeout_seconds = 60;
  std::string compress = "none";
};

struct Config {
  DatasetOptions dataset;
  ModelOptions model;
  TrainOptions train;
  std::string device = "auto";
  std::int64_t threads = 0;       // 0: follow affinity and quota
  std::filesystem::path cluster;  // empty: measure
  PlanOptions plan;
  CommOptions comm;
  std::filesystem::path output;
  bool overwrite = false;
};

/// Defaults, then the file, then the KEY=VALUE overrides. All paths in the result are absolute.
Config read_config(const std::filesystem::path& path, std::span<const std::string> overrides,
                   std::span<const std::string> model_types);

/// Every key of `config`, as YAML that `parse_config` reads back.
std::string to_yaml(const Config& config);
Config parse_config(const std::string& yaml, std::span<const std::string> model_types);

}  // namespace graft
