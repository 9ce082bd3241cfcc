#include "core/src/io/output_folder.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <sstream>

#include <graft/core/error.hpp>

#include "core/src/util/hash.hpp"

namespace graft {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRecordName = ".graft-files";
constexpr const char* kStageName = ".graft-partial";

std::string hash_of_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<char> piece(1 << 20);
  std::uint64_t hash = 0;
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0)
    hash = hash_of(std::span(piece).first(file.gcount()), hash);
  return fmt::format("{:016x}", hash);
}

}  // namespace

OutputFolder::OutputFolder(fs::path path) : path_(std::move(path)) {
  make_output_folder(path_);
  lock_.emplace(path_);
  std::ifstream lines(path_ / kRecordName);
  Entry entry;
  for (std::string name; lines >> std::quoted(name) >> entry.command >> std::quoted(entry.hash);) {
    std::error_code absent;
    if (name.find('/') == std::string::npos && fs::exists(path_ / name, absent)) record_[name] = entry;
  }
}

OutputFolder::~OutputFolder() {
  std::error_code absent;
  fs::remove_all(path_ / kStageName, absent);
}

void OutputFolder::save_record() const {
  std::ostringstream lines;
  for (const auto& [name, entry] : record_)
    lines << std::quoted(name) << ' ' << entry.command << ' ' << std::quoted(entry.hash) << '\n';
  write_file(path_ / kRecordName, lines.str());
}

bool OutputFolder::is_input(const std::string& name) const {
  std::error_code absent;
  return std::ranges::any_of(inputs_,
                             [&](const fs::path& input) { return fs::equivalent(path_ / name, input, absent); });
}

bool OutputFolder::is_own(const std::string& name) const {
  const auto found = record_.find(name);
  std::error_code absent;
  return found != record_.end() && fs::is_regular_file(path_ / name, absent) &&
         (found->second.hash.empty() || found->second.hash == hash_of_file(path_ / name));
}

std::vector<std::string> OutputFolder::files_of(const std::string& command) const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : record_) {
    if (entry.command == command && is_own(name)) names.push_back(name);
  }
  return names;
}

void OutputFolder::claim(std::span<const std::string> names, bool overwrite) const {
  for (const std::string& name : names) {
    if (std::error_code absent; !fs::exists(path_ / name, absent)) continue;
    if (fs::is_directory(path_ / name))
      throw InputError({path_ / name}, "is a folder, where a result goes; move it away");
    if (!is_own(name))
      throw InputError({path_ / name},
                       "a result would replace this file, which is not one that Graft is known to have written; move "
                       "it away, or choose another folder");
    if (!overwrite)
      throw InputError({path_},
                       fmt::format("it holds an earlier run's {}; choose another folder, or add overwrite=true", name));
  }
}

fs::path OutputFolder::reserve(const std::string& command, const std::string& name) {
  claim(std::array{name}, true);
  adopt(command, name);
  return path_ / name;
}

void OutputFolder::write(const std::string& command, const std::string& name, const std::string& content) {
  write_file(reserve(command, name), content);
  record_[name].hash = hash_of_file(path_ / name);
  save_record();
}

void OutputFolder::adopt(const std::string& command, const std::string& name) {
  if (record_.contains(name) && record_.at(name).hash.empty()) return;
  record_[name] = {command};
  save_record();
}

void OutputFolder::remove(const std::string& name) {
  if (!is_own(name) || is_input(name)) return;
  fs::remove(path_ / name);
  record_.erase(name);
  save_record();
}

void OutputFolder::rename(const std::string& name, const std::string& new_name) {
  if (!is_own(name) || is_input(name)) return;
  fs::rename(path_ / name, reserve(record_.at(name).command, new_name));
  record_.erase(name);
  save_record();
}

fs::path OutputFolder::stage() const {
  fs::remove_all(path_ / kStageName);
  fs::create_directory(path_ / kStageName);
  return path_ / kStageName;
}

void OutputFolder::publish(const std::string& command, const std::string& last) {
  const fs::path staged = path_ / kStageName;
  std::vector<std::string> names = list_folder(staged);
  std::ranges::stable_partition(names, [&](const std::string& name) { return name != last; });
  claim(names, true);
  const std::vector<std::string> earlier = files_of(command);
  // Whenever this is interrupted, the record covers both the earlier file and the new one.
  for (const std::string& name : names) record_[name] = {command};
  save_record();
  for (const std::string& name : names) {
    record_[name].hash = hash_of_file(staged / name);
    fs::rename(staged / name, path_ / name);
  }
  for (const std::string& name : earlier) {
    if (std::ranges::count(names, name) > 0 || is_input(name)) continue;
    fs::remove(path_ / name);
    record_.erase(name);
  }
  save_record();
}

}  // namespace graft
