#include "datasets/src/table/parted_table.hpp"

#include <curl/curl.h>
#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include <graft/core/error.hpp>

#include "core/src/io/byte_source.hpp"
#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/table/text_file.hpp"

namespace graft {
namespace {

namespace fs = std::filesystem;

bool has_parquet_ending(const fs::path& path) {
  const std::string ending = lower_case(path.extension().string());
  return ending == ".parquet" || ending == ".pq";
}

bool is_parquet_part(const fs::path& file) {
  return has_parquet_ending(file) || (!file.has_extension() && file_starts_with(file, "PAR1"));
}

bool is_text_part(const fs::path& file) {
  const fs::path name = bare_name(file);
  return name.extension() == ".csv" || name.extension() == ".tsv" || name.extension() == ".part" ||
         name.string().starts_with("part-");
}

void add_parts(const fs::path& folder, bool (*is_part)(const fs::path&), std::vector<fs::path>& parts) {
  std::vector<std::string> names = list_folder(folder);
  std::ranges::sort(names,
                    [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  for (const std::string& name : names) {
    if (name.starts_with('_')) continue;  // as _SUCCESS and _metadata do
    if (std::error_code absent; fs::is_directory(folder / name, absent)) {
      if (name.find('=') != std::string::npos) add_parts(folder / name, is_part, parts);
    } else if (is_part(folder / name)) {
      parts.push_back(folder / name);
    }
  }
}

/// Such a table keeps the parts of its earlier versions, and only its log knows which ones count.
void refuse_versioned_table(const fs::path& folder) {
  std::error_code absent;
  for (const fs::path& log : {folder / "_delta_log", folder / ".hoodie"}) {
    if (fs::is_directory(log, absent))
      throw InputError({log},
                       "this log tells which of the parts beside it are current, and Graft does not read it; "
                       "load the table with its own library, and save it as one Parquet file");
  }
}

void refuse_mixed_parts(const fs::path& folder, const std::vector<fs::path>& parts) {
  std::vector<fs::path> others;
  add_parts(
      folder,
      [](const fs::path& file) { return is_text_part(file) && !is_parquet_part(file) && file.extension() != ".crc"; },
      others);
  if (!others.empty() && others != parts)
    throw InputError({others.front()}, fmt::format("this part is text, and {} is Parquet; write all parts in one form",
                                                   quote(parts.front().filename().string())));
}

std::string folder_value(const std::string& escaped) {
  if (escaped == "__HIVE_DEFAULT_PARTITION__") return "";
  const std::unique_ptr<char, decltype(&curl_free)> text(curl_easy_unescape(nullptr, escaped.c_str(), 0, nullptr),
                                                         &curl_free);
  return text ? text.get() : escaped;
}

}  // namespace

std::vector<fs::path> parts_of(const fs::path& folder) {
  std::vector<fs::path> parts;
  if (access(folder.c_str(), R_OK | X_OK) != 0) return parts;
  add_parts(folder, is_parquet_part, parts);
  if (parts.empty()) add_parts(folder, is_text_part, parts);
  return parts;
}

bool is_parquet(const fs::path& path) {
  if (std::error_code absent; !fs::is_directory(path, absent)) return has_parquet_ending(path);
  return std::ranges::any_of(parts_of(path), is_parquet_part);
}

PartedTable::PartedTable(fs::path path, Opener open) : path_(std::move(path)), open_(std::move(open)), parts_{path_} {
  if (std::error_code absent; fs::is_directory(path_, absent)) {
    refuse_versioned_table(path_);
    parts_ = parts_of(path_);
    refuse_mixed_parts(path_, parts_);
  }
  columns_ = open_next_part();
  if (columns_.empty()) throw InputError({path_}, "the table has no columns; write it again");
  counts_rows_ = part_->counts_rows();
  match_columns(columns_);
}

std::vector<PartColumn> PartedTable::open_next_part() {
  for (part_.reset(); !part_; ++opened_) {
    if (opened_ == parts_.size()) return {};
    part_ = open_(parts_[opened_]);
  }
  std::vector<PartColumn> columns = part_->columns();
  part_cells_.assign(columns.size(), "");
  for (const fs::path& folder : parts_[opened_ - 1].lexically_relative(path_).parent_path()) {
    const std::string text = folder;
    const std::string name = text.substr(0, text.find('='));
    if (std::ranges::count(columns, name, &PartColumn::name) > 0) continue;
    columns.push_back({name, "string"});
    part_cells_.push_back(folder_value(text.substr(name.size() + 1)));
  }
  return columns;
}

void PartedTable::match_columns(const std::vector<PartColumn>& of_part) {
  const auto names_of = [](const std::vector<PartColumn>& columns) {
    std::vector<std::string> names(columns.size());
    std::ranges::transform(columns, names.begin(), &PartColumn::name);
    return names;
  };
  const std::vector<std::string> names = names_of(of_part);
  const std::vector<std::string> expected = names_of(columns_);
  const bool is_in_order = names == expected;
  if (!is_in_order && !std::ranges::is_permutation(names, expected)) {
    throw InputError({parts_[opened_ - 1]},
                     fmt::format("it has the columns {}, and {} has {}; keep only the parts of one table in the folder",
                                 quote_some(names), quote(parts_.front().filename().string()), quote_some(expected)));
  }

  places_.clear();
  for (const PartColumn& column : columns_) {
    const std::size_t place = is_in_order ? places_.size() : std::ranges::find(names, column.name) - names.begin();
    if (column.is_readable && !of_part[place].is_readable)
      throw InputError(
          {parts_[opened_ - 1]},
          fmt::format("its column {} has the type {}, which Graft does not read; write the table again without it",
                      quote(column.name), of_part[place].type));
    places_.push_back(place);
  }
}

bool PartedTable::next(std::vector<std::string>& cells) {
  while (part_ && !part_->next(part_cells_)) {
    if (const std::vector<PartColumn> of_part = open_next_part(); part_) match_columns(of_part);
  }
  if (!part_) return false;
  cells.resize(places_.size());
  for (std::size_t column = 0; column < cells.size(); ++column) cells[column] = part_cells_[places_[column]];
  return true;
}

}  // namespace graft
