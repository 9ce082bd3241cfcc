#include "runtime/src/output/run_folder.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

#include <graft/core/error.hpp>

#include "core/src/config/config_file.hpp"
#include "core/src/io/byte_source.hpp"
#include "core/src/io/file_kind.hpp"
#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

namespace fs = std::filesystem;

constexpr std::array kTrainingFiles{"config.yaml", "metrics.jsonl", "model.safetensors", "best.safetensors",
                                    "report.html", "trace.json",    EventFile::kName,    "summary.json"};
constexpr std::string_view kClusterTitle = "# The cluster as graft train measured it.\n";
constexpr std::string_view kLaterClusterPrefix = "cluster-";

/// A file that this run reads stays, whichever run wrote it.
bool is_input(const fs::path& path, const Config& config) {
  std::error_code absent;
  return std::ranges::any_of(
      std::array{config.model.init_from, config.dataset.features, config.dataset.nodes, config.cluster},
      [&](const fs::path& input) { return fs::equivalent(path, input, absent); });
}

/// Those of an earlier run, and those that this one measured after the epoch from which it goes on.
void remove_measured_clusters(const Config& config, std::int64_t done) {
  for (const std::string& name : list_folder(config.output)) {
    const fs::path path = config.output / name;
    if (!name.starts_with("cluster") || !file_starts_with(path, kClusterTitle) || is_input(path, config)) continue;
    const std::optional<std::int64_t> epoch =
        name == "cluster.yaml" ? 0 : parse_integer(path.stem().string().erase(0, kLaterClusterPrefix.size()));
    if (epoch && (done == 0 || *epoch > done)) fs::remove(path);
  }
}

/// They would pass for those of the weights to come.
void remove_predictions(const Config& config) {
  if (std::error_code absent; config.overwrite || config.train.resume)
    fs::remove(config.output / kEvaluationFolder / "summary.json", absent);
  std::vector<std::string> left;
  for (const std::string& name : prediction_files(config.output, config)) {
    const fs::path path = config.output / name;
    if (std::error_code absent; !fs::is_regular_file(path, absent) || is_input(path, config)) continue;
    if (config.overwrite || config.train.resume) {
      fs::remove(path);
    } else {
      left.push_back(name);
    }
  }
  if (!left.empty())
    spdlog::warn("{}: {} were predicted with earlier weights; overwrite=true removes such files",
                 config.output.string(), quote_some(left));
}

}  // namespace

std::vector<std::string> prediction_files(const fs::path& folder, const Config& config) {
  std::vector<std::string> names{"predictions.csv", "predictions.parquet", "logits.npy"};
  if (config.dataset.task == LabelKind::link || !config.predict.pairs.empty() || config.predict.top_k > 0)
    names.insert(names.end(), {"ids.csv", "embeddings.parquet", "scores.csv", "scores.parquet", "recommendations.csv",
                               "recommendations.parquet"});
  for (const std::string& name : list_folder(folder)) {
    if (name.starts_with(kEmbeddingsPrefix) && (name.ends_with(".npy") || name.ends_with(".parquet")))
      names.push_back(name);
  }
  return names;
}

std::vector<EpochRecord> read_epochs_before(const fs::path& folder, std::int64_t last) {
  std::vector<EpochRecord> epochs;
  std::ifstream lines(folder / "metrics.jsonl");
  for (std::string line; std::getline(lines, line);) {
    std::optional<EpochRecord> record = parse_metrics_line(line);
    if (record && record->epoch < last && record->epoch > (epochs.empty() ? 0 : epochs.back().epoch))
      epochs.push_back(std::move(*record));
  }
  if (std::ssize(epochs) < last - 1) {
    spdlog::warn("{} lacks {} of the earlier epochs, and so will the report; training is not affected",
                 (folder / "metrics.jsonl").string(), last - 1 - std::ssize(epochs));
  }
  return epochs;
}

void claim_output(const fs::path& folder, const std::vector<std::string>& names, bool overwrite) {
  make_output_folder(folder);
  for (const std::string& name : names) {
    if (fs::is_directory(folder / name))
      throw InputError({folder / name}, "is a folder, where a result goes; move it away");
    if (!overwrite && fs::exists(folder / name)) {
      throw InputError({folder},
                       fmt::format("it holds an earlier run's {}; choose another folder, or add overwrite=true", name));
    }
  }
}

void claim_run_folder(const Config& config, bool goes_on) {
  const fs::path saved = config.output / "config.yaml";
  if (std::error_code absent; fs::is_regular_file(saved, absent) && !file_starts_with(saved, kRunConfigTitle)) {
    throw InputError({saved}, "is not from a run, and this run would replace it; set output to a folder of its own");
  }
  claim_output(config.output, {kTrainingFiles.begin(), kTrainingFiles.end()}, config.overwrite || goes_on);
}

RunLog::RunLog(const Config& config, std::span<const EpochRecord> earlier, bool has_ended) : folder_(config.output) {
  for (const std::string_view name : std::views::reverse(kTrainingFiles)) {
    if (name == "config.yaml" || name == "metrics.jsonl" || (name == "trace.json" && !earlier.empty())) continue;
    if (!is_input(folder_ / name, config)) fs::remove(folder_ / name);
  }
  if (!has_ended) remove_predictions(config);
  remove_measured_clusters(config, earlier.empty() ? 0 : earlier.back().epoch);

  Config saved = config;
  saved.overwrite = false;  // running the saved file again has to ask again
  write_file(folder_ / "config.yaml", std::string(kRunConfigTitle) + to_yaml(saved));

  OutputFile lines(folder_ / "metrics.jsonl");
  for (const EpochRecord& record : earlier) lines.write(metrics_line(record));
  lines.commit_to_disk();
  metrics_.open(folder_ / "metrics.jsonl", std::ios::app);
  if (!config.train.tensorboard) return;
  EventFile& events = events_.emplace(folder_);
  for (const EpochRecord& record : earlier) events.add(record);
}

void RunLog::save_cluster(const std::string& yaml, std::int64_t epoch) const {
  // A cluster.yaml that is still there is the user's.
  const bool is_first = epoch == 0 && !fs::exists(folder_ / "cluster.yaml");
  write_file(folder_ / (is_first ? "cluster.yaml" : fmt::format("{}{:06}.yaml", kLaterClusterPrefix, epoch)),
             std::string(kClusterTitle) + yaml);
}

void RunLog::add(const EpochRecord& record) {
  if (metrics_ << metrics_line(record) << std::flush && (!events_ || events_->add(record))) return;
  throw std::runtime_error(fmt::format("cannot write {}; make room, and go on with train.resume=true",
                                       (folder_ / "metrics.jsonl").string()));
}

void RunLog::commit_to_disk() const { flush_to_disk(folder_ / "metrics.jsonl"); }

void RunLog::finish(const RunSummary& summary, const PlanSummary& plan) const {
  write_file(folder_ / "summary.json", summary_json(summary, plan));
}

}  // namespace graft
