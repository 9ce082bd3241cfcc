#include "datasets/src/readers/dataset_files.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <regex>
#include <set>

#include "core/src/config/config_file.hpp"
#include "core/src/graph/split.hpp"
#include "core/src/io/byte_source.hpp"
#include "core/src/io/file_kind.hpp"
#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/readers/format.hpp"
#include "datasets/src/table/parted_table.hpp"
#include "datasets/src/table/text_file.hpp"

namespace graft {
namespace {

namespace fs = std::filesystem;

enum Role : std::uint8_t {
  kEdges,
  kNodes,
  kFeatures,
  kSpareFeatures,
  kSplitTable,
  kKonect,
  kForeignTable,
  kUnnamed,
  kOther
};

bool lists_indices_by_id(const fs::path& file) {
  static const std::regex start(R"re(^\s*\{\s*"[^"]*"\s*:\s*\[\s*(\d+\s*[,\]]|\]))re");
  std::error_code absent;
  return fs::is_regular_file(file, absent) && file.extension() != ".gz" &&
         std::regex_search(read_head(file).substr(0, 200), start);
}

/// Whether a folder's tables are named as the parts of one are: part-00000.csv, data_0.csv or export-1.csv.
bool holds_text_parts(const fs::path& folder) {
  if (std::error_code absent; !fs::is_directory(folder, absent)) return false;
  std::set<std::string> stems;
  for (const fs::path& part : parts_of(folder)) {
    const std::string name = bare_name(part);
    const std::size_t digit = name.find_first_of("0123456789");
    if (digit == std::string::npos && part.parent_path() == folder) return false;
    stems.insert(name.substr(0, digit));
  }
  return stems.size() == 1;
}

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

  static const std::vector<Format> formats = all_formats();
  if (std::ranges::any_of(formats,
                          [&](const Format& format) { return std::ranges::count(format.endings, ending) > 0; }))
    return kEdges;
  if (name == "link.dat") return kEdges;
  if (is({".content", ".labeltable"}) || name == "node.dat") return kNodes;
  if (stem == "entity2id" || stem == "relation2id") return kOther;
  if (stem.find("edge") != std::string::npos && is_called({"features"})) return kOther;
  if (is({".featuretable"}) || (is({".npy", ".json"}) && is_called({"features", "x"}))) return kFeatures;
  if (is({".mask"})) return kSplitTable;
  if (is({".xlsx", ".xls", ".ods"})) return kForeignTable;
  if (is({".json"})) return lists_indices_by_id(file) ? kSpareFeatures : kOther;
  const bool is_table =
      is({".csv", ".tsv", ".txt", ".tab", ".dat", ".inter"}) || is_parquet(file) || holds_text_parts(file);
  if (!is_table && name.string().starts_with("out.")) return kKonect;
  if (!is_table || is_called({"readme", "citing"}) || stem.starts_with("license")) return kOther;
  if (is_called({"edges", "edgelist", "edge_list", "links"})) return kEdges;
  if (is_called({"nodes", "vertices", "target", "node_feature_label"})) return kNodes;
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

  std::erase_if(found, [&](const std::string& name) { return role_of(folder / name) != role; });

  const auto is_of_test = [](const std::string& name) { return lower_case(name).find("test") != std::string::npos; };
  const char* other_way = role == kUnnamed ? ", or join them with dataset.vertices and dataset.relations" : "";
  if (std::ranges::any_of(found, is_of_test))
    other_way = ", or set dataset.task=link if they are the splits of the edges";
  if (found.size() > 1)
    throw InputError({folder},
                     fmt::format("it has {}; keep one, or name one with {}{}", quote_some(found), key, other_way));
  return found.empty() ? fs::path() : folder / found.front();
}

/// By Split: the `given` files, and else the tables with such names as train.txt, val_edges.csv and test_negatives.csv.
/// It takes those out of `names`.
std::array<fs::path, 3> take_split_files(std::array<fs::path, 3> given, const std::array<const char*, 3>& keys,
                                         const fs::path& folder, std::vector<std::string>& names) {
  const bool are_negatives = keys == kNegativesNames;
  static const std::array patterns{std::regex("(.*[-_. ])?train(ing)?(set|2id)?([-_. ].*)?"),
                                   std::regex("(.*[-_. ])?(val|valid|validation|dev)(set|2id)?([-_. ].*)?"),
                                   std::regex("(.*[-_. ])?test(set|2id)?([-_. ].*)?")};
  for (std::size_t split = 0; split < given.size(); ++split) {
    const auto suits = [&](const std::string& name) {
      const std::string stem = bare_name(name).stem();
      const Role role = role_of(folder / name);
      return (role == kUnnamed || role == kEdges) && std::regex_match(stem, patterns.at(split)) &&
             (stem.find("neg") != std::string::npos) == are_negatives;
    };
    std::vector<std::string> found;
    std::ranges::copy_if(names, std::back_inserter(found), suits);
    std::erase_if(names, suits);
    const std::string key = std::string("dataset.") + keys.at(split);
    given.at(split) =
        choose(given.at(split), key, folder, found, found.empty() ? kEdges : role_of(folder / found.front()));
  }
  return given;
}

/// Whether a folder is one table, as Spark, Dask and Arrow write it.
bool holds_parts(const fs::path& folder) {
  const bool is_in_parquet = is_parquet(folder);
  const auto is_a_part = [&](const std::string& name) {
    const bool is_numbered = std::ranges::any_of(name, [](char c) { return c >= '0' && c <= '9'; });
    return name.starts_with('_') || name.find('=') != std::string::npos ||
           (is_numbered && role_of(folder / name) == kUnnamed && is_parquet(folder / name) == is_in_parquet);
  };
  return (is_in_parquet || holds_text_parts(folder)) && std::ranges::all_of(list_folder(folder), is_a_part);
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

DatasetFiles find_files(const DatasetOptions& options, bool has_links) {
  std::error_code absent;
  if (!options.path.empty() && !fs::is_directory(options.path, absent)) open_file(options.path);  // for its message
  const bool is_folder = fs::is_directory(options.path, absent) && !holds_parts(options.path);
  const fs::path folder = is_folder ? options.path : options.path.parent_path();
  std::vector<std::string> names;
  if (is_folder) names = list_folder(folder);
  std::erase_if(names, [&](const std::string& name) {
    return name == options.labels.file || name == options.labels.file + ".gz";
  });
  DatasetFiles given{options.edges, options.nodes, options.features};
  if (!is_folder && !options.path.empty()) {
    // One file of LINQS or NeutronStar brings in the others of its name.
    const std::string ending = bare_name(options.path).extension();
    const auto family = [](const std::string& name) { return name.substr(0, name.find('.')); };
    if (ending == ".cites" || ending == ".content" || ending == ".edge") names = list_folder(folder);
    std::erase_if(names, [&](const std::string& name) { return family(name) != family(options.path.filename()); });
    (role_of(options.path) == kNodes || !given.edges.empty() ? given.nodes : given.edges) = options.path;
  }

  // Without a table of vertices, a column of labels can only be the edges'.
  const auto is_of_vertices = [&](const std::string& name) { return role_of(folder / name) == kNodes; };
  const bool may_label_edges =
      !options.columns.label.empty() &&
      (!options.split_edges[kTest].empty() || (given.nodes.empty() && std::ranges::none_of(names, is_of_vertices)));
  const auto split_edges = has_links || may_label_edges
                               ? take_split_files(options.split_edges, kEdgesNames, folder, names)
                               : given.split_edges;
  const auto negatives =
      has_links ? take_split_files(options.split_negatives, kNegativesNames, folder, names) : given.split_negatives;
  DatasetFiles files{choose(given.edges, "dataset.edges", folder, names, kEdges),
                     choose(given.nodes, "dataset.nodes", folder, names, kNodes),
                     choose(given.features, "dataset.features", folder, names, kFeatures),
                     choose({}, "dataset.path", folder, names, kSplitTable)};
  if (files.features.empty() && options.columns.features.empty())
    files.features = choose({}, "dataset.features", folder, names, kSpareFeatures);
  files.split_edges = split_edges;
  files.split_negatives = negatives;
  if (bare_name(files.edges).extension() == ".nt")
    files.split_labels = take_split_files(options.split_labels, kLabelsNames, folder, names);
  if (files.edges.empty() || files.edges == split_edges.front())
    files.edges = std::exchange(files.split_edges.front(), {});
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
    const bool is_table = role_of(folder / name) == kUnnamed || role_of(folder / name) == kForeignTable;
    const fs::path stem = bare_name(name).stem();
    if (is_table && stem != bare_name(files.nodes).stem() && stem != bare_name(files.edges).stem() &&
        stem != bare_name(files.features).stem())
      files.unread_tables.push_back((folder / name).string());
  }
  return files;
}

}  // namespace graft
