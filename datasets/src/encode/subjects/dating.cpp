#include "datasets/src/encode/subjects/dating.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/src/util/text.hpp"
#include "datasets/src/encode/cuts.hpp"
#include "datasets/src/encode/subjects/time_schema.hpp"

namespace graft {
namespace {

void require_dated_rows(const JoinedTables& tables, const ReadRequest& request) {
  const auto has_time = [](const std::vector<double>& times) {
    return std::ranges::any_of(times, [](double time) { return time != kUndated; });
  };
  if (request.options.columns.time == "none" || has_time(tables.vertex_times) || has_time(tables.links.times)) return;
  throw InputError({dataset_path(request.options)},
                   "the labels have times, and no vertex or edge has, so each label would see the rows that came after "
                   "it. Give the rows their times, or set dataset.columns.time=none if all came before all labels");
}

void warn_of_early_labels(const Dataset& dataset) {
  const Subjects& subjects = dataset.subjects;
  std::vector<Index> early;
  for (Index row = 0; row < subjects.size(); ++row) {
    if (dataset.vertex_times[subjects.vertices[row]] > subjects.times[row]) early.push_back(row);
  }
  if (!early.empty())
    spdlog::warn("{} labels, such as {}, are earlier than their vertex, and so see nothing of it", early.size(),
                 quote(dataset.name_of_label(early.front())));
}

/// Of the edges with the same ends, relation and time, it keeps one for each weight, or merges their weights.
void merge_repeats(MergeWeights merge, EdgeHistory& history) {
  std::vector<float>& weights = history.sources.weights;
  history.remove_if([&](Index /*bundle*/, std::int64_t edge, std::int64_t before) {
    if (before < 0 || history.sources.columns[before] != history.sources.columns[edge] ||
        history.times[before] != history.times[edge])
      return false;
    if (merge == MergeWeights::none || weights.empty()) return history.weight(before) == history.weight(edge);
    weights[before] = merge == MergeWeights::sum ? weights[before] + weights[edge] : weights[edge];
    return true;
  });
}

void keep_first_listings(EdgeHistory& history) {
  std::vector<Index> last_bundles(history.relations.rows(), -1);  // by source
  history.remove_if([&](Index bundle, std::int64_t edge, std::int64_t /*before*/) {
    return std::exchange(last_bundles[history.sources.columns[edge]], bundle) == bundle;
  });
}

EdgeHistory build_history(const JoinedTables& tables, const Dataset& dataset) {
  EdgeHistory history{dataset.relations.empty() ? as_one_relation(dataset.graph).relations
                                                : dataset.relations.relations};
  const auto bundle_of = [&](const Edge& edge) {
    return history.relations.find(edge.target, dataset.relations.empty() ? 0 : edge.relation);
  };
  Csr& sources = history.sources;
  sources.offsets.resize(history.relations.entries() + 1);
  tables.edges.for_each([&](const Edge& edge) { ++sources.offsets[bundle_of(edge) + 1]; });
  std::partial_sum(sources.offsets.begin(), sources.offsets.end(), sources.offsets.begin());
  const std::int64_t edges = sources.offsets.back();
  if (edges > kMaxVertices)
    throw InputError({tables.edges.name},
                     fmt::format("a dated graph has at most {} edges, with their reverses; leave out the oldest rows",
                                 kMaxVertices));

  sources.columns.resize(edges);
  history.times.resize(edges);
  if (dataset.info.weighted) sources.weights.resize(edges);
  if (dataset.edge_features) history.feature_rows.resize(edges);
  std::vector<std::int64_t> next = sources.offsets;
  tables.edges.for_each([&](const Edge& edge) {
    const std::int64_t place = next[bundle_of(edge)]++;
    sources.columns[place] = edge.source;
    history.times[place] = time_of(edge, tables, dataset);
    if (dataset.edge_features) history.feature_rows[place] = edge.row;
    if (!dataset.info.weighted) return;
    require_valid_weight(edge.weight, edge, tables.edges, [&](Index vertex) { return dataset.id_of(vertex); });
    sources.weights[place] = edge.weight;
  });
  history.sort();
  return history;
}

double find_end_of_fitting(const Dataset& dataset) {
  double last_trained = kUndated;
  double first_held_out = kNever;
  for (Index row = 0; row < dataset.subjects.size(); ++row) {
    const double time = dataset.subjects.times[row];
    if (dataset.splits[row] == bit_of(kTrain)) last_trained = std::max(last_trained, time);
    if (dataset.splits[row] > bit_of(kTrain)) first_held_out = std::min(first_held_out, time);
  }
  return last_trained == kUndated ? first_held_out : std::min(last_trained, first_held_out);
}

/// The last at which each is listed, so that those which recur are learned as such.
std::vector<double> times_of_positives(const Dataset& dataset) {
  const EdgeHistory& history = dataset.history;
  const Links& links = dataset.links;
  std::vector<std::pair<Pair, double>> listed;
  for (Index target = 0; target < history.relations.rows(); ++target) {
    for (Index bundle = history.first_bundle(target); bundle < history.first_bundle(target + 1); ++bundle) {
      for (std::int64_t edge = history.sources.offsets[bundle]; edge < history.sources.offsets[bundle + 1]; ++edge)
        listed.push_back(
            {{history.sources.columns[edge], target, links.are_typed ? history.relations.columns[bundle] : 0},
             history.times[edge]});
    }
  }
  std::ranges::sort(listed);
  std::vector<double> times;
  for (const Pair& pair : links.positives[kTrain]) {
    const auto own = std::ranges::equal_range(listed, pair, {}, &std::pair<Pair, double>::first);
    times.push_back(own.empty() ? kUndated : own.back().second);
  }
  return times;
}

}  // namespace

std::vector<SplitBits> split_labels_by_time(const ReadRequest& request, const Dataset& dataset) {
  const std::vector<double>& times = dataset.subjects.times;
  std::vector<double> labelled;
  for (Index row = 0; row < count_of(times); ++row) {
    const auto labels = std::span(dataset.labels).subspan(row * dataset.info.label_width(), dataset.info.label_width());
    if (std::ranges::any_of(labels, [](float label) { return !std::isnan(label); })) labelled.push_back(times[row]);
  }
  std::ranges::sort(labelled);
  const SplitOptions& options = request.options.split;
  if (options.val_from.empty() && options.test_from.empty() &&
      (labelled.empty() || labelled.front() == labelled.back()))
    return {};

  const Cuts cuts = cuts_in_time(labelled, request);
  const auto text = [&](double cut) {
    return std::isinf(cut) ? "no time" : time_text(cut, dataset.info.schema.times.are_dates);
  };
  if (options.val_from.empty() || options.test_from.empty())
    request.log->choose({"dataset.split.val_from", "",
                         fmt::format("the labels are split by time: validation from {}, and the test from {}",
                                     text(cuts[0]), text(cuts[1]))});
  std::vector<SplitBits> splits(times.size());
  std::ranges::transform(times, splits.begin(), [&](double time) { return bit_of(split_at(cuts, time)); });
  return splits;
}

void date_vertices(JoinedTables& tables, const ReadRequest& request, Dataset& dataset) {
  request.log->use({"time_step"});
  if (request.options.normalize_features)
    throw InputError({dataset_path(request.options)},
                     "dataset.normalize_features shifts the features by the least of all times, which dated labels "
                     "must not see; leave the key out");
  if (request.required == Requires::labels && !request.runs_weights) require_dated_rows(tables, request);
  std::vector<double>& times = dataset.vertex_times = std::move(tables.vertex_times);
  times.resize(dataset.info.vertices, kUndated);
  dataset.end_of_fitting = find_end_of_fitting(dataset);
  if (!tables.origin.is_imported) warn_of_early_labels(dataset);
  if (std::ranges::count(tables.are_open, true) == 0) return;

  const auto is_open = [&](Index vertex) {
    return tables.are_open[tables.has_table_for_each_type() ? dataset.vertex_types[vertex] : 0];
  };
  std::vector<double> firsts(times.size(), kNever);
  tables.edges.for_each([&](const Edge& edge) {
    for (const Index end : {edge.source, edge.target})
      firsts[end] = std::min(firsts[end], time_of(edge, tables, dataset));
  });
  for (Index vertex = 0; vertex < count_of(times); ++vertex) {
    if (is_open(vertex)) times[vertex] = firsts[vertex];
  }
}

void date_links_by_their_ends(JoinedTables& tables, Dataset& dataset) {
  const bool has_dated_vertices = !tables.vertex_times.empty();
  dataset.vertex_times = std::move(tables.vertex_times);
  dataset.vertex_times.resize(dataset.info.vertices, kUndated);
  if (!has_dated_vertices) return;
  std::vector<double> times = tables.links.times;
  for (const EdgeList* list : {&tables.edges, tables.links.non_edges ? &*tables.links.non_edges : nullptr}) {
    if (list == nullptr) continue;
    list->for_each([&](const Edge& edge) {
      times.resize(std::max(count_of(times), edge.row + 1), kUndated);
      times[edge.row] = time_of(edge, tables, dataset);
    });
  }
  tables.links.times = std::move(times);
}

void take_history(const JoinedTables& tables, const ReadRequest& request, Dataset& dataset) {
  EdgeHistory& history = dataset.history = build_history(tables, dataset);
  const MergeWeights merge = request.options.merge_weights;
  if (dataset.info.links_follow_time) {
    dataset.links.training_times = times_of_positives(dataset);
    // A link task counts a repeated edge once, with the sum of its weights if those are added.
    if (!dataset.info.weighted || merge != MergeWeights::sum) keep_first_listings(history);
    return;
  }

  if (!dataset.edge_features) merge_repeats(merge, history);
  settle_time_schema(tables, request, dataset);
}

}  // namespace graft
