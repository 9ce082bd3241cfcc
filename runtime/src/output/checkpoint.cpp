#include "runtime/src/output/checkpoint.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

#include <graft/core/error.hpp>

#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "runtime/src/output/checkpoint_format.hpp"

namespace graft {
namespace {

constexpr std::string_view kCheckpointPrefix = "checkpoint-";
constexpr std::string_view kCheckpointEnding = ".bin";

/// None if the file is damaged.
std::optional<Checkpoint> read_checkpoint(const std::filesystem::path& path) {
  std::string file;
  try {
    file = read_file(path);
  } catch (const InputError& error) {
    spdlog::warn("{}", error.what());
  }
  return decode_checkpoint(file, path);
}

}  // namespace

std::filesystem::path Checkpoints::path(std::int64_t epoch) const {
  return folder_ / fmt::format("{}{:06}{}", kCheckpointPrefix, epoch, kCheckpointEnding);
}

std::vector<std::int64_t> Checkpoints::epochs() const {
  std::vector<std::int64_t> found;
  for (const std::string& name : list_folder(folder_)) {
    if (!name.starts_with(kCheckpointPrefix)) continue;
    const auto epoch = parse_integer(std::filesystem::path(name).stem().string().substr(kCheckpointPrefix.size()));
    if (epoch && path(*epoch).filename() == name) found.push_back(*epoch);
  }
  std::ranges::sort(found, std::greater());
  return found;
}

std::optional<Checkpoint> Checkpoints::read() const {
  const std::vector<std::int64_t> stored = epochs();
  for (std::size_t i = 0; i < stored.size(); ++i) {
    std::optional<Checkpoint> checkpoint = read_checkpoint(path(stored[i]));
    if (!checkpoint) continue;
    for (const std::int64_t damaged : std::span(stored).first(i))
      spdlog::warn("{} is damaged, so the run goes on from the checkpoint of epoch {}", path(damaged).string(),
                   stored[i]);
    return checkpoint;
  }
  if (stored.empty()) return {};
  throw InputError({path(stored.front())},
                   "the checkpoint is damaged, and no older one is whole; restore a copy, or start again with "
                   "train.resume=false overwrite=true");
}

bool Checkpoints::has_whole_up_to(std::int64_t epoch) const {
  return std::ranges::any_of(epochs(),
                             [&](std::int64_t stored) { return stored <= epoch && read_checkpoint(path(stored)); });
}

void Checkpoints::write(const Checkpoint& checkpoint) const {
  const std::string content = encode_checkpoint(checkpoint);
  try {
    OutputFile file(path(checkpoint.state.epoch));
    file.write(content);
    file.commit_to_disk();
  } catch (const std::system_error& error) {
    throw std::runtime_error(std::string(error.what()) +
                             "; earlier checkpoints are whole, so make room and go on with train.resume=true");
  }
  const std::vector<std::int64_t> stored = epochs();
  for (const std::int64_t epoch : std::views::drop(stored, 2)) remove(epoch);
}

void Checkpoints::set_aside_after(std::int64_t epoch) const {
  for (const std::int64_t later : epochs()) {
    if (later > epoch) std::filesystem::rename(path(later), path(later) += ".bad");
  }
}

void Checkpoints::remove(std::int64_t epoch) const {
  std::filesystem::remove(path(epoch));
  std::filesystem::remove(rows_path(epoch));
}

void Checkpoints::remove_all() const {
  // The oldest go first, so an interruption never leaves an older state as the latest.
  const std::vector<std::int64_t> stored = epochs();
  for (const std::int64_t epoch : std::views::reverse(stored)) remove(epoch);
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

}  // namespace graft
