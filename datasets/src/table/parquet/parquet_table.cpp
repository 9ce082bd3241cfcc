#include "datasets/src/table/parquet/parquet_table.hpp"

#include <curl/curl.h>
#include <dlfcn.h>
#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include <graft/core/error.hpp>

#include "core/src/io/byte_source.hpp"
#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

namespace fs = std::filesystem;

constexpr const char* kModuleFile = "libgraft_parquet.so";

bool has_parquet_ending(const fs::path& path) {
  const std::string ending = lower_case(path.extension().string());
  return ending == ".parquet" || ending == ".pq";
}

void add_parts(const fs::path& folder, std::vector<fs::path>& parts) {
  std::vector<std::string> names = list_folder(folder);
  std::ranges::sort(names,
                    [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  for (const std::string& name : names) {
    if (name.starts_with('_')) continue;  // as _SUCCESS and _metadata do
    if (std::error_code absent; fs::is_directory(folder / name, absent)) {
      if (name.find('=') != std::string::npos) add_parts(folder / name, parts);
    } else if (has_parquet_ending(name) ||
               (!fs::path(name).has_extension() && file_starts_with(folder / name, "PAR1"))) {
      parts.push_back(folder / name);
    }
  }
}

std::vector<fs::path> parts_of(const fs::path& path) {
  if (std::error_code absent; !fs::is_directory(path, absent)) return {path};
  std::vector<fs::path> parts;
  add_parts(path, parts);
  return parts;
}

std::string folder_value(const std::string& escaped) {
  if (escaped == "__HIVE_DEFAULT_PARTITION__") return "";
  const std::unique_ptr<char, decltype(&curl_free)> text(curl_easy_unescape(nullptr, escaped.c_str(), 0, nullptr),
                                                         &curl_free);
  return text ? text.get() : escaped;
}

/// It lies beside the program or the Python extension, in the library folder beside theirs, or on the library path.
void* load_module() {
  Dl_info own{};
  dladdr(kModuleFile, &own);
  std::error_code absent;
  const bool is_library =
      own.dli_fname != nullptr && std::string_view(own.dli_fname).find(".so") != std::string_view::npos;
  const fs::path folder = fs::canonical(is_library ? own.dli_fname : "/proc/self/exe", absent).parent_path();
  for (const fs::path& place : {folder / kModuleFile, folder / ".." / "lib" / kModuleFile}) {
    if (fs::exists(place, absent)) return dlopen(place.c_str(), RTLD_NOW);
  }
  return dlopen(kModuleFile, RTLD_NOW);
}

/// Returns `read()`, with the module's failures as InputErrors.
auto reading(const fs::path& file, const auto& read) {
  try {
    return read();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    std::string cause = fmt::format("{:.200}", error.what());
    std::ranges::replace(cause, '\n', ' ');
    throw InputError({file}, fmt::format("it cannot be read as Parquet ({}); copy or write it again", cause));
  }
}

}  // namespace

bool is_parquet(const fs::path& path) {
  if (std::error_code absent; !fs::is_directory(path, absent)) return has_parquet_ending(path);
  return access(path.c_str(), R_OK | X_OK) == 0 && !parts_of(path).empty();
}

const ParquetModule& parquet_module(const fs::path& for_file) {
  static const auto loaded = []() -> std::pair<const ParquetModule*, std::string> {
    void* const library = load_module();
    void* const entry = library == nullptr ? nullptr : dlsym(library, kParquetModuleSymbol);
    if (entry == nullptr)
      return {nullptr, dlerror()};  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread
    return {reinterpret_cast<const ParquetModule* (*)()>(entry)(), ""};
  }();
  if (loaded.first != nullptr) return *loaded.first;
  throw InputError({for_file},
                   fmt::format("this Graft cannot use Parquet ({}); build it where Apache Arrow's C++ library is "
                               "installed, or use CSV, which graft-convert --format parquet FILE OUT.csv writes",
                               loaded.second));
}

ParquetTable::ParquetTable(fs::path path) : path_(std::move(path)), parts_(parts_of(path_)) {
  columns_ = open_next_part();
  if (columns_.empty()) throw InputError({path_}, "the table has no columns; write it again");
  match_columns(columns_);
}

std::vector<ParquetColumn> ParquetTable::open_next_part() {
  const fs::path& file = parts_[opened_++];
  open_file(file);  // for its messages
  const ParquetModule& module = parquet_module(file);
  part_ = reading(file, [&] { return module.open(file); });
  std::vector<ParquetColumn> columns = part_->columns();
  part_cells_.assign(columns.size(), "");

  for (const fs::path& folder : file.lexically_relative(path_).parent_path()) {
    const std::string text = folder;
    const std::string name = text.substr(0, text.find('='));
    if (std::ranges::count(columns, name, &ParquetColumn::name) > 0) continue;
    columns.push_back({name, "string"});
    part_cells_.push_back(folder_value(text.substr(name.size() + 1)));
  }
  return columns;
}

void ParquetTable::match_columns(const std::vector<ParquetColumn>& of_part) {
  const auto names_of = [](const std::vector<ParquetColumn>& columns) {
    std::vector<std::string> names(columns.size());
    std::ranges::transform(columns, names.begin(), &ParquetColumn::name);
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
  for (const ParquetColumn& column : columns_) {
    const std::size_t place = is_in_order ? places_.size() : std::ranges::find(names, column.name) - names.begin();
    if (column.is_readable && !of_part[place].is_readable)
      throw InputError(
          {parts_[opened_ - 1]},
          fmt::format("its column {} has the type {}, which Graft does not read; write the table again without it",
                      quote(column.name), of_part[place].type));
    places_.push_back(place);
  }
}

bool ParquetTable::next(std::vector<std::string>& cells) {
  while (!reading(parts_[opened_ - 1], [&] { return part_->next(part_cells_); })) {
    if (opened_ == parts_.size()) return false;
    match_columns(open_next_part());
  }
  cells.resize(places_.size());
  for (std::size_t column = 0; column < cells.size(); ++column) cells[column] = part_cells_[places_[column]];
  return true;
}

}  // namespace graft
