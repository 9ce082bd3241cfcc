#include "datasets/src/table/added_rows.hpp"

#include <spdlog/fmt/fmt.h>

#include <vector>

#include <graft/core/error.hpp>

#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/table/text_file.hpp"

namespace graft {
namespace {

namespace fs = std::filesystem;

std::string name_of_table(const fs::path& path) { return lower_case(bare_name(path).stem().string()); }

}  // namespace

AddedRows::AddedRows(const fs::path& path) {
  std::error_code absent;
  std::vector<fs::path> found;
  if (fs::is_directory(path, absent)) {
    for (const std::string& name : list_folder(path)) found.push_back(path / name);
  } else if (fs::exists(path, absent)) {
    found.push_back(path);
  }

  for (const fs::path& file : found) {
    const std::string name = name_of_table(file);
    if (name == "readme") continue;
    if (const auto [known, is_new] = files_.emplace(name, File{file}); !is_new)
      throw InputError({file}, fmt::format("{} has the same name, so both would join one table; keep one",
                                           quote(known->second.path.filename().string())));
  }
  if (files_.empty())
    throw InputError({path},
                     "predict.add finds no table here; name a folder with the new rows, in files that are "
                     "called as the dataset's tables are");
}

std::optional<fs::path> AddedRows::take_for(const fs::path& table) {
  const std::string name = name_of_table(table);
  tables_.emplace(name, table.filename());
  const auto found = files_.find(name);
  if (found == files_.end()) return {};
  File& file = found->second;
  if (!file.table.empty() && file.table != table)
    throw InputError({file.path}, fmt::format("its rows may be for {} or for {}; give those tables different names",
                                              file.table.string(), table.string()));
  file.table = table;
  return file.path;
}

void AddedRows::require_all_taken() const {
  std::vector<std::string> tables;
  tables.reserve(tables_.size());
  for (const auto& [name, table] : tables_) tables.push_back(table);
  for (const auto& [name, file] : files_) {
    if (!file.table.empty()) continue;
    throw InputError({file.path},
                     tables.empty() ? "predict.add joins rows to tables, and the dataset has none; give the whole new "
                                      "graph as the dataset, with model.init_from"
                                    : fmt::format("no table of the dataset that can take new rows has this name; call "
                                                  "it as one of {}, or move it out of the folder",
                                                  quote_some(tables)));
  }
}

}  // namespace graft
