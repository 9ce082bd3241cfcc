#include "datasets/src/readers/unused_input.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <regex>

#include "core/src/config/config_file.hpp"
#include "core/src/config/earlier_defaults.hpp"
#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/table/text_file.hpp"

namespace graft {
namespace {

/// Where the keys that start or end alike have a use.
struct KeyUse {
  const char* pattern;
  const char* use;
  bool changes_figures = true;
  bool is_of_training = false;  // a prediction does without it
};

/// The first that matches counts, and the very first is for undated labels.
constexpr auto kKeyUses = std::to_array<KeyUse>({
    {R"(.*\.time|time_step|split\..*_from)",
     "the labels have no times, so each would see all rows, later ones too. Give them times, in a table under "
     "dataset.labels, or remove the key if all rows came before all labels",
     true, true},
    {R"(labels)", "it needs a file, and a task that is not link; set dataset.labels.file, or remove the key", true,
     true},
    {R"(relations\..*\.split)", "only a link task splits edges; remove it", true, true},
    {R"(vertices\..*\.split)", "only the type that has the labels is split; remove it", true, true},
    {R"(.*_edges|.*_negatives|link_relations)", "it is for dataset.task=link; set that, or remove the key", true, true},
    {R"(.*_labels)",
     "it is for the labels of a graph in N-Triples; remove it, and give the table of vertices a column named split",
     true, true},
    {R"(split\.pick)", "the files do not hold several splits; remove it", true, true},
    {R"(split\..*)",
     "it is for drawing a split, and the files have one, or the labels' times decide it; remove the key", true, true},
    {R"(columns\.(label|split)|unlabelled)",
     "no table of this dataset is read by it; remove it, or in a typed graph set it under dataset.vertices", true,
     true},
    {R"(columns\..*)",
     "no table of this dataset is read by it; remove it, or in a typed graph set it under dataset.vertices or "
     "dataset.relations"},
    {R"(edges|nodes|features)", "this format has no such file; remove it"},
    {R"(bipartite)", "it is for an untyped table of edges; remove it"},
    {R"(text\..*)", "this format has no tables of text", false},
    {R"(generate\..*)", "the graph is not generated", false},
    {R"(scale_targets)", "the task is no regression", false, true},
    {R"(.*)", "this dataset has nothing that it applies to", false},
});

/// Those that say something: `none` says that there is nothing to use.
std::vector<std::string> keys_set_in(DatasetOptions options) {
  std::vector<std::string> keys;
  for (const auto& [name, relation] : std::exchange(options.relations, {})) {
    if (relation.time.dates_rows()) keys.push_back("dataset.relations." + name + ".time");
    if (!relation.split.empty() && relation.split != "none") keys.push_back("dataset.relations." + name + ".split");
  }
  for (const auto& [name, type] : std::exchange(options.vertices, {})) {
    if (!type.split.empty() && type.split != "none") keys.push_back("dataset.vertices." + name + ".split");
    if (type.time.dates_rows()) keys.push_back("dataset.vertices." + name + ".time");
  }
  const std::set<std::string> inherited = options.inherited;
  const std::map<std::string, std::string> defaults = in_brief({});
  auto earlier = earlier_defaults_for({});  // which a stored run brings along
  for (const auto& [key, value] : in_brief({.dataset = std::move(options)})) {
    const bool says_nothing =
        value == defaults.at(key) || value == earlier[key] || value == "none" || value == "[none]" || value == "false";
    if (!says_nothing) keys.push_back(key);
  }
  std::erase_if(keys, [&](const std::string& key) {
    return std::ranges::any_of(inherited,
                               [&](const std::string& one) { return key == one || key.starts_with(one + "."); });
  });
  return keys;
}

bool is_ignored(const std::string& name, const DatasetOptions& options) {
  return std::ranges::count(options.columns.ignore, lower_case(name), lower_case) > 0;
}

}  // namespace

void report_unused_keys(const JoinedTables& tables, const ReadRequest& request, const Dataset& dataset) {
  const bool has_figures = !dataset.labels.empty() || dataset.info.schema.is_link();
  const auto uses = std::span(kKeyUses).subspan(dataset.info.schema.times.is_dated ? 1 : 0);
  for (const std::string& key : keys_set_in(request.options)) {
    if (request.log->used_keys.contains(key)) continue;
    const KeyUse& found = *std::ranges::find_if(uses, [&](const KeyUse& one) {
      return std::regex_match(key.substr(std::size("dataset")), std::regex(one.pattern));
    });
    if (found.is_of_training && request.required == Requires::features) continue;
    if (tables.origin.is_imported) {
      spdlog::info("{} is not used, since this dataset is imported, and the keys of its import have decided that", key);
    } else if (found.changes_figures && (has_figures || !found.is_of_training)) {
      throw InputError({dataset_path(request.options)},
                       fmt::format("{} is set, and would not be used: {}", key, found.use));
    } else {
      spdlog::warn("{} is not used: {}", key, found.changes_figures ? "the dataset has no labels" : found.use);
    }
  }
}

std::vector<std::string> report_unused_arrays(const ArrayStore& store, const ReadRequest& request) {
  static const std::regex marks(
      "undirected|num_nodes|logits|both_ways|from_tables|split_by_time|times_are_dates|class_names|task");
  static const std::regex of_another_job(
      "y|labels|node_labels|(train|val|test)_(masks?|(edges|negatives)(_type)?)|edge_attr|adj.*data|attr_names|idx_to_."
      "*|metadata|type");
  static const std::regex accounted_for_by_python("(node|edge|label)_time|label_index");
  static const std::regex changes_figures(
      "(.*_)?(times?|timestamps?|dates?|train|val|valid|validation|test|split|label|weights?)(_.*)?");
  const DatasetOptions& options = request.options;
  const std::vector<std::string> unopened = store.unopened();
  if (std::ranges::all_of(options.columns.ignore, [&](const std::string& name) {
        return std::ranges::count(unopened, lower_case(name), lower_case) > 0;
      }))
    request.log->use({"columns.ignore"});

  std::vector<std::string> idle;
  std::vector<std::string> unknown;
  for (const std::string& name : unopened) {
    const std::string lower = lower_case(name);
    if (is_ignored(name, options) || name == options.features.stem() || std::regex_match(lower, marks)) continue;
    if (store.is_in_memory() && std::regex_match(lower, accounted_for_by_python)) continue;
    (std::regex_match(lower, of_another_job) ? idle : unknown).push_back(name);
  }
  constexpr const char* kPlainForm =
      "the plain form has edge_index, edge_weight, edge_attr, x, y, train_mask, val_mask and test_mask, and for links "
      "train_edges, val_edges and test_edges. Labels of pairs or in time have label_index, and times need label_time "
      "or "
      "node_time";
  for (const std::string& name : unknown) {
    if (request.required == Requires::features || !std::regex_match(lower_case(name), changes_figures)) continue;
    throw InputError({store.path()},
                     fmt::format("the array {} would not be used, and may be a split, a time, a label or a weight; {}. "
                                 "Give it under one of those names, or leave it out with {}",
                                 quote(name), kPlainForm, override_text("dataset.columns.ignore", {name})));
  }
  if (!idle.empty())
    spdlog::info("{}: the arrays {} are not used, since this job has no need of them", store.path().string(),
                 quote_some(idle));
  if (!unknown.empty())
    spdlog::warn("{}: the arrays {} are not used; {}", store.path().string(), quote_some(unknown), kPlainForm);
  return unknown;
}

void report_unused_tables(const std::vector<std::string>& names, bool has_split, const ReadRequest& request) {
  static const std::regex of_a_split("(.*[-_. ])?(train|training|val|valid|validation|test)([-_. ].*)?");
  const auto found = std::ranges::find_if(
      names, [](const std::string& name) { return std::regex_match(bare_name(name).string(), of_a_split); });
  const DatasetOptions& options = request.options;
  if (found != names.end() && !has_split && request.required == Requires::labels && !request.asks_for_links() &&
      options.columns.split != "none")
    throw InputError({dataset_path(options)},
                     fmt::format("the table {} would not be used, and may be a split; give the table of vertices a "
                                 "column named split, or set dataset.columns.split=none to have one drawn",
                                 quote(*found)));
  if (!names.empty())
    spdlog::info("the tables {} are not read; dataset.vertices and dataset.relations can join several",
                 quote_some(names));
}

void refuse_roles_as_features(const Table& table, std::span<const std::size_t> columns, const DatasetOptions& options) {
  static const std::regex role("i[sn]_?(train|training|val|valid|validation|test)(_?set)?|sample_?weights?");
  constexpr std::size_t kLongest = 20;
  for (const std::size_t column : columns) {
    const std::string name = table.column_key(column);
    if (name.size() > kLongest || options.encode.kinds.contains(name) || lower_case(name) == "is_valid" ||
        !std::regex_match(lower_case(name), role))
      continue;
    std::vector<std::string> ignored = options.columns.ignore;
    ignored.push_back(name);
    throw InputError(
        {table.path()},
        fmt::format(
            "the column {} would be a feature, and may be a split or a weight. Graft weighs no vertex, and takes a "
            "split from columns named split, or train_mask, val_mask and test_mask; rename it, or leave it out with {}",
            quote(name), override_text("dataset.columns.ignore", ignored)));
  }
}

void report_unused_columns(const Table& table, std::span<const std::size_t> columns, const DatasetOptions& options,
                           const std::string& reason) {
  std::vector<std::string> names;
  for (const std::size_t column : columns) {
    if (!table.is_row_index(column) && !is_ignored(table.column_key(column), options))
      names.push_back(table.column_key(column));
  }
  if (names.empty()) return;
  spdlog::warn("{}: the columns {} are not used, since {}; dataset.columns.ignore silences this", table.path().string(),
               quote_some(names), reason);
}

}  // namespace graft
