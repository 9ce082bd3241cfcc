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
#include "runtime/src/output/checkpoint.hpp"

namespace graft {
namespace {

namespace fs = std::filesystem;

constexpr std::array kTrainingFiles{"config.yaml", "metrics.jsonl", "model.safetensors", "best.safetensors",
                                    "report.html", "trace.json",    EventFile::kName,    "summary.json"};
constexpr std::string_view kClusterTitle = "# The cluster as graft train measured it.\n";
constexpr std::string_view kLaterClusterPrefix = "cluster-";

/// The epoch after which a run has measured the cluster of this file; none for other files.
std::optional<std::int64_t> epoch_of_cluster(const fs::path& path) {
  if (!path.filename().string().starts_with("cluster") || path.extension() != ".yaml" ||
      !file_starts_with(path, kClusterTitle))
    return {};
  return path.filename() == "cluster.yaml" ? 0
                                           : parse_integer(path.stem().string().erase(0, kLaterClusterPrefix.size()));
}

/// Makes room for a new run. If one has been set aside before, the files here are of a run that never got to weights.
void set_run_aside(OutputFolder& folder) {
  const bool has_waiting_run = folder.is_own(std::string("config.yaml") + kEarlierEnding) &&
                               !folder.is_own(std::string("summary.json") + kEarlierEnding);
  Checkpoints(folder).set_aside_after(0, kEarlierEnding);
  for (const std::string& name : folder.files_of(kTrainCommand)) {
    const bool is_a_result = name.ends_with(".safetensors") || name == "summary.json" || name == "report.html";
    if (is_a_result || name.ends_with(kEarlierEnding)) continue;
    has_waiting_run ? folder.remove(name) : folder.rename(name, name + kEarlierEnding);
  }
}

}  // namespace

void keep_inputs(const Config& config, OutputFolder& folder) {
  const DatasetOptions& dataset = config.dataset;
  for (const fs::path& input : {config.model.init_from, config.cluster, config.predict.vertices, config.predict.pairs,
                                config.plan.parts, dataset.path, dataset.edges, dataset.nodes, dataset.features})
    folder.keep(input);
  for (const auto& files : {dataset.split_edges, dataset.split_negatives, dataset.split_labels}) {
    for (const fs::path& input : files) folder.keep(input);
  }
  folder.keep(dataset.path / dataset.labels.file);
  for (const auto& [name, type] : dataset.vertices) folder.keep(dataset.path / type.file);
  for (const auto& [name, relation] : dataset.relations) folder.keep(dataset.path / relation.file);
}

void remove_earlier_files(OutputFolder& folder) {
  for (const std::string& name : list_folder(folder.path())) {
    if (name.ends_with(kEarlierEnding)) folder.remove(name);
  }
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

void claim_run_folder(OutputFolder& folder, bool has_checkpoint, bool may_replace) {
  const fs::path saved = folder.path() / "config.yaml";
  const bool is_a_runs = file_starts_with(saved, kRunConfigTitle);
  if (std::error_code absent; fs::is_regular_file(saved, absent) && !is_a_runs)
    throw InputError({saved}, "is not from a run, and this run would replace it; set output to a folder of its own");

  // A run that was copied here, or is older than the folder's record, is known by its configuration or its checkpoint.
  const bool is_unrecorded = (is_a_runs || has_checkpoint) && folder.files_of(kTrainCommand).empty();
  for (const std::string& name : is_unrecorded ? list_folder(folder.path()) : std::vector<std::string>()) {
    if (std::ranges::count(kTrainingFiles, name) > 0 || epoch_of_cluster(folder.path() / name))
      folder.adopt(kTrainCommand, name);
  }
  folder.claim(std::vector<std::string>(kTrainingFiles.begin(), kTrainingFiles.end()), may_replace);
}

RunLog::RunLog(OutputFolder& folder, const Config& config, std::span<const EpochRecord> earlier) : folder_(&folder) {
  if (earlier.empty()) set_run_aside(folder);
  for (const std::string& name : folder.files_of(kTrainCommand)) {
    const bool is_of_lost_epochs = !earlier.empty() && epoch_of_cluster(folder.path() / name) > earlier.back().epoch;
    if (is_of_lost_epochs || name == EventFile::kName) folder.remove(name);
  }

  Config saved = config;
  saved.overwrite = false;  // running the saved file again has to ask again
  write_file(reserve("config.yaml"), std::string(kRunConfigTitle) + to_yaml(saved));
  OutputFile lines(reserve("metrics.jsonl"));
  for (const EpochRecord& record : earlier) {
    if (record.epoch > 0) lines.write(metrics_line(record));  // a session may have saved before its first ended
  }
  lines.commit_to_disk();
  metrics_.open(folder.path() / "metrics.jsonl", std::ios::app);

  if (!config.train.tensorboard) return;
  reserve(EventFile::kName);
  EventFile& events = events_.emplace(folder.path());
  for (const EpochRecord& record : earlier) events.add(record);
}

RunLog::~RunLog() {
  try {
    const bool has_waiting_run =
        folder_->is_own(std::string("config.yaml") + kEarlierEnding) && folder_->is_own("summary.json");
    if (!has_waiting_run || !checkpoint_epochs(folder_->path()).empty()) return;
    for (const fs::path name : list_folder(folder_->path())) {
      if (name.extension() == kEarlierEnding) folder_->rename(name, name.stem());
    }
  } catch (const std::exception& error) {
    spdlog::debug("the earlier run's files keep their ending: {}", error.what());
  }
}

void RunLog::save_cluster(const std::string& yaml, std::int64_t epoch) const {
  // A cluster.yaml that is still there is the user's.
  const bool is_first = epoch == 0 && !fs::exists(folder_->path() / "cluster.yaml");
  folder_->write(kTrainCommand, is_first ? "cluster.yaml" : fmt::format("{}{:06}.yaml", kLaterClusterPrefix, epoch),
                 std::string(kClusterTitle) + yaml);
}

void RunLog::add(const EpochRecord& record) {
  if (metrics_ << metrics_line(record) << std::flush && (!events_ || events_->add(record))) return;
  throw std::runtime_error(fmt::format("cannot write {}; make room, and go on with train.resume=true",
                                       (folder_->path() / "metrics.jsonl").string()));
}

void RunLog::commit_to_disk() const { flush_to_disk(folder_->path() / "metrics.jsonl"); }

void RunLog::remove_predictions() const {
  for (const std::string& name : folder_->files_of(kPredictCommand)) folder_->remove(name);
  if (!fs::exists(folder_->path() / kEvaluationFolder / "summary.json")) return;
  try {
    OutputFolder(folder_->path() / kEvaluationFolder).remove("summary.json");
  } catch (const InputError& error) {
    spdlog::warn("{}; its summary.json is of the earlier weights", error.what());
  }
}

void RunLog::set_results_aside() const {
  for (const std::string name : {"summary.json", "report.html", "model.safetensors"})
    folder_->rename(name, name + kEarlierEnding);
}

void RunLog::finish(const RunSummary& summary, const PlanSummary& plan) const {
  write_file(reserve("summary.json"), summary_json(summary, plan));
  remove_earlier_files(*folder_);
}

}  // namespace graft
