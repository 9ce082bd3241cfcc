#include "runtime/src/output/checkpoint.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

#include "core/src/config/config_file.hpp"
#include "core/src/config/earlier_defaults.hpp"
#include "core/src/io/byte_source.hpp"
#include "core/src/util/text.hpp"
#include "runtime/src/job/saved_rows.hpp"
#include "runtime/src/output/checkpoint_format.hpp"

namespace graft {
namespace {

constexpr std::string_view kCheckpointPrefix = "checkpoint-";
constexpr const char* kCheckpointCommand = "checkpoint";

std::string checkpoint_name(std::int64_t epoch) { return fmt::format("{}{:06}.bin", kCheckpointPrefix, epoch); }

/// None if it or its learned rows are damaged.
std::optional<Checkpoint> read_checkpoint(const std::filesystem::path& folder, std::int64_t epoch) {
  const std::filesystem::path path = folder / checkpoint_name(epoch);
  std::string file;
  try {
    file = read_file(path);
  } catch (const InputError& error) {
    spdlog::warn("{}", error.what());
  }
  std::optional<Checkpoint> checkpoint = decode_checkpoint(file, path);
  if (checkpoint && checkpoint->state.rows_hash != 0 &&
      checkpoint->state.rows_hash != hash_of_rows_file(folder / rows_name(epoch)))
    return {};
  return checkpoint;
}

}  // namespace

std::string rows_name(std::int64_t epoch) { return fmt::format("{}{:06}.rows.npy", kCheckpointPrefix, epoch); }

std::vector<std::int64_t> checkpoint_epochs(const std::filesystem::path& folder) {
  std::vector<std::int64_t> found;
  if (std::error_code absent; !std::filesystem::is_directory(folder, absent)) return found;
  for (const std::string& name : list_folder(folder)) {
    if (!name.starts_with(kCheckpointPrefix)) continue;
    const auto epoch = parse_integer(std::filesystem::path(name).stem().string().substr(kCheckpointPrefix.size()));
    if (epoch && checkpoint_name(*epoch) == name) found.push_back(*epoch);
  }
  std::ranges::sort(found, std::greater());
  return found;
}

std::optional<Checkpoint> newest_whole_checkpoint(const std::filesystem::path& folder) {
  for (const std::int64_t epoch : checkpoint_epochs(folder)) {
    if (std::optional<Checkpoint> checkpoint = read_checkpoint(folder, epoch)) return checkpoint;
  }
  return {};
}

/// A checkpoint says what it is, so it may have been copied here, or be older than the folder's record.
Checkpoints::Checkpoints(OutputFolder& folder) : folder_(&folder) {
  const auto is_marked = [&](std::int64_t epoch) { return file_starts_with(path(epoch), kCheckpointMagic); };
  const std::vector<std::int64_t> stored = epochs();
  const bool are_a_runs = std::ranges::any_of(stored, is_marked);
  for (const std::int64_t epoch : stored) {
    for (const std::string& name : {checkpoint_name(epoch), rows_name(epoch)}) {
      if (are_a_runs && std::filesystem::is_regular_file(folder.path() / name)) folder.adopt(kCheckpointCommand, name);
      folder.claim(std::array{name}, true);
    }
  }
}

std::filesystem::path Checkpoints::path(std::int64_t epoch) const { return folder_->path() / checkpoint_name(epoch); }

std::optional<Checkpoint> Checkpoints::read() const {
  const std::vector<std::int64_t> stored = epochs();
  std::optional<Checkpoint> checkpoint = newest_whole_checkpoint(folder_->path());
  if (!checkpoint && !stored.empty())
    throw InputError({path(stored.front())},
                     "the checkpoint is damaged, and no older one is whole; restore a copy, or start again with "
                     "train.resume=false overwrite=true");
  for (const std::int64_t epoch : stored) {
    if (checkpoint && epoch > checkpoint->state.epoch)
      spdlog::warn("{} is damaged, so the run goes on from the checkpoint of epoch {}", path(epoch).string(),
                   checkpoint->state.epoch);
  }
  return checkpoint;
}

bool Checkpoints::has_whole_up_to(std::int64_t epoch) const {
  return std::ranges::any_of(
      epochs(), [&](std::int64_t stored) { return stored <= epoch && read_checkpoint(folder_->path(), stored); });
}

std::filesystem::path Checkpoints::reserve_rows(std::int64_t epoch) const {
  return folder_->reserve(kCheckpointCommand, rows_name(epoch));
}

void Checkpoints::write(const Checkpoint& checkpoint) const {
  const std::string content = encode_checkpoint(checkpoint);
  try {
    OutputFile file(folder_->reserve(kCheckpointCommand, checkpoint_name(checkpoint.state.epoch)));
    file.write(content);
    file.commit_to_disk();
  } catch (const std::system_error& error) {
    throw std::runtime_error(std::string(error.what()) +
                             "; earlier checkpoints are whole, so make room and go on with train.resume=true");
  }
  const std::vector<std::int64_t> stored = epochs();
  for (const std::int64_t epoch : std::views::drop(stored, 2)) {
    folder_->remove(checkpoint_name(epoch));
    folder_->remove(rows_name(epoch));
  }
}

void Checkpoints::set_aside_after(std::int64_t epoch, const std::string& ending) const {
  // The oldest go first, so an interruption never leaves an older state as the latest.
  const std::vector<std::int64_t> stored = epochs();
  for (const std::int64_t later : std::views::reverse(stored)) {
    if (later <= epoch) continue;
    for (const std::string& name : {checkpoint_name(later), rows_name(later)}) folder_->rename(name, name + ending);
  }
}

void compare_settings(const Checkpoint& checkpoint, const Config& config, const Location& where) {
  std::map<std::string, std::string> settings = checkpoint.settings;
  for (const auto& [key, value] : earlier_defaults_for(checkpoint.settings)) settings[key] = value;
  constexpr std::array kKeysOfEpoch{"link.batch_size", "train.batch_size", "train.updates_per_epoch"};
  for (const char* key : kKeysOfEpoch) settings.try_emplace(key, "0");
  for (const auto& [key, now] : in_brief(config)) {
    const auto then = settings.find(key);
    if (then == settings.end() || then->second == now) continue;
    // Versions of fmt spell one fraction differently. Two large whole numbers may round to one double.
    if (!parse_integer(now) && parse_number(now) && parse_number(now) == parse_number(then->second)) continue;
    const std::string change = fmt::format("{} is {} in the checkpoint and {} in this job", key, then->second, now);
    if ((key.starts_with("model.") && key != "model.init_from") || key == "train.metrics" || key == "link.decoder" ||
        std::ranges::count(kKeysOfEpoch, key) > 0)
      throw InputError(where, change + "; resume with the same, or choose another output");
    const bool sets_rate = key == "train.lr" || key.starts_with("train.schedule.") ||
                           (key == "train.epochs" && config.train.schedule.type == ScheduleType::cosine);
    if (sets_rate || key.starts_with("link.") || key == "train.seed" || key == "train.weight_decay" ||
        key == "train.class_weights" || key == "train.optimizer" || key == "train.clip_grad_norm" ||
        key == "train.positive_class" || key == "train.fanout")
      spdlog::warn("{}; the run goes on with the latter", change);
  }
}

void require_same_dataset(const Checkpoint& checkpoint, const std::map<std::string, std::string>& fingerprint,
                          const Config& config) {
  for (const auto& [part, hash] : checkpoint.dataset) {
    if (fingerprint.contains(part) && hash == fingerprint.at(part)) continue;
    throw InputError({dataset_path(config.dataset)},
                     fmt::format("its {} are not those that the run in {} was trained on; resume on the same dataset, "
                                 "or choose another output",
                                 part, config.output.string()));
  }
}

std::vector<Choice> settings_to_resume(const Checkpoint& checkpoint, const Config& config) {
  std::map<std::string, std::string> values = earlier_defaults_for(checkpoint.settings);
  const bool is_earlier = !values.empty();
  for (const char* key : {"dataset.undirected",    "dataset.encode",        "dataset.scale_targets",
                          "dataset.feature_order", "dataset.text.spelling", "dataset.split.method",
                          "dataset.split.isolate", "dataset.columns.time",  "model.type",
                          "model.embedding",       "model.by_relation",     "link.decoder",
                          "train.metrics",         "train.positive_class",  "train.favor_rare_class",
                          "train.eval_every",      "model.recency",         "model.layers",
                          "train.weight_decay",    "train.batch_size",      "link.batch_size"}) {
    if (checkpoint.settings.contains(key)) values.try_emplace(key, checkpoint.settings.at(key));
  }
  if (is_earlier) values.merge(earlier_model_defaults());
  if (config.model.type == kGivenModel || values["model.type"] == kGivenModel)
    std::erase_if(values, [](const auto& entry) { return entry.first.starts_with("model."); });
  std::vector<Choice> choices;
  for (const auto& [key, value] : values) {
    if (!config.given.contains(key)) choices.push_back({key, value});
  }
  return choices;
}

}  // namespace graft
