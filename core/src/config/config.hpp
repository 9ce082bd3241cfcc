#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/src/config/comm_options.hpp"
#include "core/src/config/dataset_options.hpp"
#include "core/src/config/device_options.hpp"
#include "core/src/config/link_options.hpp"
#include "core/src/config/model_options.hpp"
#include "core/src/config/plan_options.hpp"
#include "core/src/config/train_options.hpp"

/// The settings of a run, with their defaults. `graft keys` describes each key.
namespace graft {

enum class TableFormat : std::uint8_t { csv, parquet };
constexpr auto names_of(TableFormat /*any*/) { return std::array{"csv", "parquet"}; }

struct PredictOptions {
  std::vector<std::string> embeddings;
  TableFormat format = TableFormat::csv;
  std::filesystem::path vertices;
  std::filesystem::path pairs;
  std::filesystem::path add;
  std::vector<std::string> changed_columns;
  std::int64_t top_k = 0;
};

/// For each key that a sweep varies, its values as YAML.
using SweptValues = std::map<std::string, std::vector<std::string>>;

struct Config {
  DatasetOptions dataset;
  ModelOptions model;
  LinkOptions link;
  TrainOptions train;
  PredictOptions predict;
  SweptValues sweep;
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

}  // namespace graft
