#include "datasets/src/readers/dataset_files.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <set>

#include "core/src/config/config_file.hpp"
#include "core/src/io/byte_source.hpp"
#include "core/src/io/file_kind.hpp"
#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/table/text_file.hpp"

namespace graft {
namespace {

namespace fs = std::filesystem;

enum Role : std::uint8_t { kEdges, kNodes, kFeatures, kSplitTable, kKonect, kForeignTable, kUnnamed, kOther };

Role role_of(const fs::path& file) {
  const fs::path name = bare_name(file);
  const std::string stem = name.stem();
  const std::string ending = name.extension();
  const auto is = [&](const std::set<std::string>& endings) { return endings.contains(ending); };
  const auto is_called = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) {
      return stem == word ||
             (stem.ends_with(word) &&
              std::string_view("_-. ").find(stem[stem.size() - word.size() - 1]) != std::string_view::npos);
    });
  };

  if (is({".cites", ".edges", ".edgelist", ".el", ".edge", ".graph", ".mgraph", ".metis", ".mtx"})) return kEdges;
  if (is({".content", ".labeltable"})) return kNodes;
  if (stem.find("edge") != std::string::npos && is_called({"features"})) return kOther;
  if (is({".featuretable"}) || (is({".npy", ".json"}) && is_called({"features", "x"}))) return kFeatures;
  if (is({".mask"})) return kSplitTable;
  if (is({".parquet", ".xlsx", ".xls", ".ods"})) return kForeignTable;
  const bool is_table = is({".csv", ".tsv", ".txt", ".tab", ".dat"});
  if (!is_table && name.string().starts_with("out.")) return kKonect;
  if (!is_table || is_called({"readme", "citing"}) || stem.starts_with("license")) return kOther;
  if (is_called({"edges", "edgelist", "edge_list", "links"})) return kEdges;
  if (is_called({"nodes", "vertices", "target"})) return kNodes;
  if (is_called({"split", "splits"})) return kSplitTable;
  return is_called({"features"}) ? kFeatures : kUnnamed;
}

/// The file of a role: the one that `key` names, or else the only one among `found`.
fs::path choose(const fs::path& given, const std::string& key, const fs::path& folder, std::vector<std::string> found,
                Role role) {
  if (!given.empty()) {
    // A bare name starts at the configuration's folder or the working directory, and may mean the dataset's folder.
    std::error_code absent;
    const bool may_be_bare = given.parent_path() == fs::current_path(absent) ||
                             !folder.lexically_relative(given.parent_path()).string().starts_with("..");
    return may_be_bare && !fs::exists(given, absent) && fs::exists(folder / given.filename(), absent)
               ? folder / given.filename()
               : given;
  }

  std::erase_if(found, [&](const std::string& name) { return role_of(name) != role; });
  if (found.size() > 1)
    throw InputError({folder}, fmt::format("it has {}; keep one, or name one with {}", quote_some(found), key));
  return found.empty() ? fs::path() : folder / found.front();
}

[[noreturn]] void refuse_without_edges(const fs::path& path, const fs::path& folder,
                                       const std::vector<std::string>& names) {
  constexpr std::size_t kMostInspected = 100;
  for (const std::string& name : std::span(names).first(std::min(names.size(), kMostInspected))) {
    if (std::error_code absent; fs::is_regular_file(folder / name, absent) && bare_name(name).extension() != ".npy")
      refuse_foreign_file(folder / name, read_head(folder / name));
  }
  throw InputError({path}, fmt::format("there are no edges here (found: {}); add edges.csv or edge_index.npy, or name "
                                       "their file with dataset.edges",
                                       quote_some(names)));
}

}  // namespace

DatasetFiles find_files(const DatasetOptions& options, bool is_folder) {
  const fs::path folder = is_folder ? options.path : options.path.parent_path();
  std::vector<std::string> names;
  if (is_folder) names = list_folder(folder);
  DatasetFiles given{options.edges, options.nodes, options.features};
  if (!is_folder && !options.path.empty()) {
    // One file of LINQS or NeutronStar brings in the others of its name.
    const std::string ending = bare_name(options.path).extension();
    const auto family = [](const std::string& name) { return name.substr(0, name.find('.')); };
    if (ending == ".cites" || ending == ".content" || ending == ".edge") names = list_folder(folder);
    std::erase_if(names, [&](const std::string& name) { return family(name) != family(options.path.filename()); });
    (role_of(options.path) == kNodes || !given.edges.empty() ? given.nodes : given.edges) = options.path;
  }

  DatasetFiles files{choose(given.edges, "dataset.edges", folder, names, kEdges),
                     choose(given.nodes, "dataset.nodes", folder, names, kNodes),
                     choose(given.features, "dataset.features", folder, names, kFeatures),
                     choose({}, "dataset.path", folder, names, kSplitTable)};
  if (files.edges.empty() && files.nodes.empty()) files.edges = choose({}, "dataset.edges", folder, names, kUnnamed);
  if (files.edges.empty()) files.edges = choose({}, "dataset.edges", folder, names, kKonect);
  if (files.edges.empty()) {
    const bool is_a_run = file_starts_with(folder / "config.yaml", kRunConfigTitle);
    if (is_a_run)
      throw InputError(
          {folder},
          "this is a run's folder, which only graft predict takes; name the dataset, or the run's config.yaml");
    refuse_without_edges(options.path, folder, names);
  }

  for (const std::string& name : names) {
    const bool is_table = role_of(name) == kUnnamed || role_of(name) == kForeignTable;
    const fs::path stem = bare_name(name).stem();
    if (files.nodes.empty() && is_table && stem != bare_name(files.edges).stem() &&
        stem != bare_name(files.features).stem())
      files.unread_tables.push_back((folder / name).string());
  }
  return files;
}

}  // namespace graft
