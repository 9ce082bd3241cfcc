#include "results.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include <graft/core/error.hpp>
#include <graft/core/files.hpp>
#include <graft/core/host.hpp>

namespace graft {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array kTrainingFiles{"config.yaml", "metrics.jsonl", "model.safetensors", "best.safetensors",
                                    "report.html", "trace.json",    "summary.json"};
constexpr const char* kConfigTitle = "# The settings of this run, as graft train resolved them.\n";

Json number_or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

std::string metrics_line(const EpochRecord& record) {
  Json line{{"epoch", record.epoch}, {"loss", record.loss}, {"lr", record.lr}, {"train_seconds", record.train_seconds}};
  if (record.evaluated) line["eval_seconds"] = record.eval_seconds;
  for (const Figure& figure : record.figures) line[figure.name] = figure.value;
  return line.dump() + "\n";
}

}  // namespace

std::optional<double> EpochRecord::figure(Split split, const std::string& metric) const {
  const auto found = std::ranges::find(figures, figure_name(split, metric), &Figure::name);
  return found == figures.end() ? std::nullopt : std::optional(found->value);
}

double RunSummary::epoch_seconds() const {
  std::vector<double> seconds(std::max<std::int64_t>(1, std::ssize(epochs) - epochs_before_plan - 1));
  std::ranges::transform(std::span(epochs).last(seconds.size()), seconds.begin(), &EpochRecord::train_seconds);
  std::ranges::sort(seconds);
  return (seconds[(seconds.size() - 1) / 2] + seconds[seconds.size() / 2]) / 2;
}

void claim_output(const std::filesystem::path& folder, const std::vector<std::string>& names, bool overwrite) {
  make_output_folder(folder);
  for (const std::string& name : names) {
    if (std::filesystem::is_directory(folder / name))
      throw InputError({folder / name}, "is a folder, where a result goes; move it away");
    if (!overwrite && std::filesystem::exists(folder / name)) {
      throw InputError({folder},
                       fmt::format("it holds an earlier run's {}; choose another folder, or add overwrite=true", name));
    }
  }
}

void claim_run_folder(const Config& config, bool goes_on) {
  const std::filesystem::path saved = config.output / "config.yaml";
  if (std::error_code absent;
      std::filesystem::is_regular_file(saved, absent) && !read_file(saved).starts_with(kConfigTitle)) {
    throw InputError({saved}, "is not from a run, and this run would replace it; set output to a folder of its own");
  }
  claim_output(config.output, {kTrainingFiles.begin(), kTrainingFiles.end()}, config.overwrite || goes_on);
}

RunLog::RunLog(const Config& config, std::span<const EpochRecord> earlier) : folder_(config.output) {
  for (const std::string_view name : std::views::reverse(kTrainingFiles)) {
    if (name == "config.yaml" || name == "metrics.jsonl" || (name == "trace.json" && !earlier.empty())) continue;
    // Weights that this run starts from stay until it has new ones.
    std::error_code absent;
    if (!std::filesystem::equivalent(folder_ / name, config.model.init_from, absent))
      std::filesystem::remove(folder_ / name);
  }
  Config saved = config;
  saved.overwrite = false;  // running the saved file again has to ask again
  write_file(folder_ / "config.yaml", kConfigTitle + to_yaml(saved));

  OutputFile lines(folder_ / "metrics.jsonl");
  for (const EpochRecord& record : earlier) lines.write(metrics_line(record));
  lines.commit();
  metrics_.open(folder_ / "metrics.jsonl", std::ios::app);
}

void RunLog::add(const EpochRecord& record) {
  if (metrics_ << metrics_line(record) << std::flush) return;
  throw std::runtime_error(fmt::format("cannot write {}; make room, and go on with train.resume=true",
                                       (folder_ / "metrics.jsonl").string()));
}

void RunLog::finish(const RunSummary& summary, const PlanSummary& plan) const {
  const std::vector<RankReport>& ranks = summary.ranks;
  Json json{{"epoch_seconds", summary.epoch_seconds()},
            {"predicted_epoch_seconds", plan.predicted_epoch_seconds},
            {"setup_seconds", summary.setup_seconds},
            {"epochs", summary.epochs.back().epoch},
            {"stopped_early", summary.stopped_early},
            {"best_epoch", summary.best.epoch},
            {"replans", summary.replans},
            {"recomputes", plan.recomputes},
            {"val_accuracy", nullptr},
            {"test_accuracy", nullptr}};
  for (const std::string& metric : summary.metrics) {
    for (const Split split : {kValidation, kTest})
      json[figure_name(split, metric)] = number_or_null(summary.best.figure(split, metric));
  }
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const RankSummary& planned = plan.ranks[rank];
    const TimeSpent& time = ranks[rank].time;
    json["ranks"].push_back({{"owned", planned.owned},
                             {"replicas", planned.replicas},
                             {"peak_mib", ranks[rank].peak_bytes / kMebibyte},
                             {"predicted_peak_mib", planned.predicted_peak_mib},
                             {"device", ranks[rank].device},
                             {"device_mib", ranks[rank].device_bytes / kMebibyte},
                             {"threads", ranks[rank].threads},
                             {"power_share", planned.power_share},
                             {"work_share", planned.work_share},
                             {"compute_seconds", time.computing()},
                             {"predicted_compute_seconds", planned.predicted_compute_seconds},
                             {"aggregation_seconds", time.aggregating},
                             {"row_wait_seconds", time.waiting_for_rows},
                             {"gradient_wait_seconds", time.waiting_for_gradients}});
  }
  write_file(folder_ / "summary.json", json.dump(2) + "\n");
}

}  // namespace graft
