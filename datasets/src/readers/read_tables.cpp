#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/readers/dataset_files.hpp"
#include "datasets/src/readers/edges/pair_tables.hpp"
#include "datasets/src/readers/joining.hpp"
#include "datasets/src/readers/labels/label_table.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "datasets/src/readers/unused_input.hpp"
#include "datasets/src/table/added_rows.hpp"
#include "datasets/src/table/text_file.hpp"

/// From the options to the joined tables, in whichever format.
namespace graft {
namespace {

namespace fs = std::filesystem;

Tables read_any(const ReadRequest& request) {
  const DatasetOptions& options = request.options;
  const std::vector<Format> formats = all_formats();

  for (const Format& format : formats) {
    if (format.recognizes != nullptr && format.recognizes(options)) return format.read(request, {});
  }

  const DatasetFiles files = find_files(options, request.asks_for_links());
  request.log->use({"edges", "nodes"});
  use_text_keys(request);
  const std::string name = bare_name(files.edges);
  const auto fits = [&](const Format& format) {
    return std::ranges::any_of(format.endings, [&](const std::string& ending) { return name.ends_with(ending); });
  };
  return std::find_if(formats.begin(), formats.end() - 1, fits)->read(request, files);
}

Tables read_with_labels(const ReadRequest& request) {
  const LabelOptions& labels = request.options.labels;
  const bool has_label_table = !labels.file.empty() && !request.asks_for_links();
  Tables tables = read_any(request);
  if (has_label_table) read_label_table(labels, request, tables);
  tables.origin.is_dated = tables.origin.is_dated || request.dates_labels;
  return tables;
}

/// For the formats that have no files of pairs beside them.
void read_pair_files_by_id(const ReadRequest& request, JoinedTables& tables) {
  for (const Split split : kSplits) {
    request.log->use({kEdgesNames.at(split), kNegativesNames.at(split)});
    std::optional<EdgeList>& positives = tables.links.positives.at(split);
    std::optional<EdgeList>& negatives = tables.links.negatives.at(split);
    // A key counts before an array.
    const auto is_unread = [&](const fs::path& path, const std::optional<EdgeList>& list) {
      return !path.empty() && path != tables.edges.name && (!list || list->name != path.string()) &&
             !tables.origin.has_read_pair_files;
    };
    if (const fs::path& path = request.options.split_edges.at(split); is_unread(path, positives))
      positives = read_pairs(path, request, tables.ids, tables.types, &negatives);
    if (const fs::path& path = request.options.split_negatives.at(split); is_unread(path, negatives))
      negatives = read_pairs(path, request, tables.ids, tables.types);
  }
}

void add_reverses(const ReadRequest& request, JoinedTables& tables) {
  Undirected& direction = tables.origin.direction;
  if (request.options.undirected != Undirected::automatic) direction = request.options.undirected;
  // With two sets of ids, messages that go one way would never reach the sources.
  const bool has_two_sets =
      tables.ids.size() > 0 && !tables.types.have_own_columns && tables.ids.name(0).starts_with(kSidePrefixes[0]);
  const bool is_undirected = direction == Undirected::on || (request.asks_for_links() && has_two_sets);
  tables.sends_both_ways = direction == Undirected::messages && !is_undirected && !tables.origin.is_undirected &&
                           (tables.edges.is_typed || tables.origin.is_dated || !is_symmetric(tables.edges));
  if (request.options.undirected == Undirected::automatic)
    request.log->choose({"dataset.undirected", name_of(direction),
                         tables.sends_both_ways ? "each edge carries messages both ways" : ""});

  if (tables.sends_both_ways && request.destination != ReadRequest::kModel) return;
  if (tables.sends_both_ways || (is_undirected && !std::exchange(tables.origin.is_undirected, true))) {
    tables.edges = with_reverses(std::move(tables.edges), count_of(tables.types.relations));
    tables.edges.reverses_yield = tables.sends_both_ways && !tables.origin.is_dated;  // or they would to later ones
    if (!tables.types.relations.empty()) tables.types.add_reverses();
  }
  if (!request.trained.types.relations.empty() && tables.types.has_reverses != request.trained.types.has_reverses)
    throw InputError(
        {dataset_path(request.options)},
        "dataset.undirected adds a relation for each, and is not as it was in training; leave the key out");
}

}  // namespace

JoinedTables read_tables(const ReadRequest& asked) {
  const ReadRequest request = with_label_table(asked);
  request.log->use(
      {"path", "task", "undirected", "normalize_features", "encode", "merge_weights", "drop_unknown", "text.spelling"});
  JoinedTables tables = join(read_with_labels(request), {dataset_path(request.options)});
  if (request.added) request.added->require_all_taken();
  tables.edges.weighted = tables.edges.weighted && request.options.edge_weights;
  if (request.asks_for_links() || tables.labels.task == LabelKind::link) read_pair_files_by_id(request, tables);
  for (EdgeList* list : request.options.drop_unknown ? tables.edge_lists() : std::vector<EdgeList*>())
    *list = without_unknown(std::move(*list));
  adopt_relations(request, tables);
  add_reverses(request, tables);
  tables.log = *request.log;
  return tables;
}

}  // namespace graft
