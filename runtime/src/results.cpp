#include "results.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include <graft/core/array_file.hpp>
#include <graft/core/error.hpp>
#include <graft/core/files.hpp>
#include <graft/core/host.hpp>

namespace graft {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array kTrainingFiles{"config.yaml", "metrics.jsonl", "model.safetensors", "summary.json"};
constexpr const char* kConfigTitle = "# The settings of this run, as graft train resolved them.\n";

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Json number_or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

}  // namespace

void claim_output(const std::filesystem::path& folder, std::span<const char* const> names, bool overwrite) {
  make_output_folder(folder);
  for (const char* name : names) {
    if (std::filesystem::is_directory(folder / name))
      throw InputError({folder / name}, "is a folder, where a result goes; move it away");
    if (!overwrite && std::filesystem::exists(folder / name)) {
      throw InputError({folder},
                       fmt::format("it holds an earlier run's {}; choose another folder, or add overwrite=true", name));
    }
  }
}

void claim_run_folder(const Config& config) {
  const std::filesystem::path saved = config.output / "config.yaml";
  if (std::error_code absent;
      std::filesystem::is_regular_file(saved, absent) && !read_file(saved).starts_with(kConfigTitle)) {
    throw InputError({saved}, "is not from a run, and this run would replace it; set output to a folder of its own");
  }
  claim_output(config.output, kTrainingFiles, config.overwrite);
}

RunLog::RunLog(const Config& config) : folder_(config.output) {
  for (const char* name : kTrainingFiles) {
    // Weights that this run starts from stay until it has new ones.
    std::error_code absent;
    if (!std::filesystem::equivalent(folder_ / name, config.model.init_from, absent))
      std::filesystem::remove(folder_ / name);
  }
  Config saved = config;
  saved.overwrite = false;  // running the saved file again has to ask again
  write_file(folder_ / "config.yaml", kConfigTitle + to_yaml(saved));
  metrics_.open(folder_ / "metrics.jsonl");
}

void RunLog::add(const EpochRecord& record) {
  Json line{{"epoch", record.epoch},
            {"loss", record.loss},
            {"train_seconds", record.train_seconds},
            {"train_accuracy", record.train_accuracy}};
  if (record.eval_seconds) line["eval_seconds"] = *record.eval_seconds;
  if (record.val_accuracy) line["val_accuracy"] = *record.val_accuracy;
  if (record.test_accuracy) line["test_accuracy"] = *record.test_accuracy;
  if (!(metrics_ << line << '\n' << std::flush))
    throw std::runtime_error("cannot write " + (folder_ / "metrics.jsonl").string());
  train_seconds_.push_back(record.train_seconds);
  last_ = record;
  if (record.eval_seconds && (!best_.val_accuracy || record.val_accuracy > best_.val_accuracy)) best_ = record;
}

RunSummary RunLog::finish(double setup_seconds, std::vector<RankReport> ranks, const PlanSummary& plan) const {
  const double epoch_seconds =
      median({train_seconds_.begin() + (train_seconds_.size() > 1 ? 1 : 0), train_seconds_.end()});
  Json json{{"epoch_seconds", epoch_seconds},
            {"predicted_epoch_seconds", plan.predicted_epoch_seconds},
            {"setup_seconds", setup_seconds},
            {"epochs", last_.epoch},
            {"best_epoch", best_.epoch},
            {"val_accuracy", number_or_null(best_.val_accuracy)},
            {"test_accuracy", number_or_null(best_.test_accuracy)}};
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const RankSummary& planned = plan.ranks[rank];
    const TimeSpent& time = ranks[rank].time;
    json["ranks"].push_back({{"owned", planned.owned},
                             {"replicas", planned.replicas},
                             {"peak_mib", ranks[rank].peak_bytes / kMebibyte},
                             {"predicted_peak_mib", planned.predicted_peak_mib},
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
  return {setup_seconds, epoch_seconds, last_, best_, std::move(ranks)};
}

void write_predictions(const std::filesystem::path& folder, ConstMatrix logits) {
  write_array(folder / "logits.npy", {}, std::array{logits.rows, logits.width}, std::as_bytes(logits.values()));
  std::string csv = "id,prediction\n";
  for (std::int64_t row = 0; row < logits.rows; ++row) {
    csv += fmt::format("{},{}\n", row, std::max_element(logits.row(row), logits.row(row + 1)) - logits.row(row));
  }
  write_file(folder / "predictions.csv", csv);
}

}  // namespace graft
