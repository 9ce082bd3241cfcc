#include "datasets/src/encode/dating.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/src/graph/marks.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/encode/cuts.hpp"

namespace graft {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

void for_each_edge(const EdgeList& edges, const auto& visit) {
  edges.scan([&](std::span<Edge> slice) { std::ranges::for_each(slice, visit); });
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
  for_each_edge(tables.edges, [&](const Edge& edge) { ++sources.offsets[bundle_of(edge) + 1]; });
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
  for_each_edge(tables.edges, [&](const Edge& edge) {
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

/// Of the dated edges at that time, or else of the dated vertices.
double median_age(const Dataset& dataset, double time) {
  std::vector<double> ages;
  for (const std::vector<double>* times : {&dataset.history.times, &dataset.vertex_times}) {
    for (const double own : ages.empty() ? std::span(*times) : std::span<const double>()) {
      if (own != kUndated && own < time) ages.push_back(time - own);
    }
  }
  if (ages.empty() || std::isinf(time)) return 1;
  std::ranges::nth_element(ages, ages.begin() + (std::ssize(ages) / 2));
  return ages[ages.size() / 2];
}

void find_dated_rows(const JoinedTables& tables, const Dataset& dataset, TimeSchema& times) {
  const bool by_type = tables.types.have_own_columns;
  Marks types(count_of(tables.types.vertices));
  for (Index vertex = 0; const double time : dataset.vertex_times) {
    if (time != kUndated) types.add(by_type ? dataset.vertex_types[vertex] : 0);
    ++vertex;
  }
  Marks relations(tables.types.relation_count());
  for_each_edge(tables.edges, [&](const Edge& edge) {
    if (std::max(tables.time_of(edge), dataset.vertex_times[edge.source]) != kUndated)
      relations.add(by_type ? edge.relation : 0);
  });
  times.dated_types = types.rows();
  times.dated_relations = relations.rows();
}

/// A relation that gives each target one edge, at the target's own time, tells nothing that its age does not. That is
/// so with a row's foreign keys.
void drop_relations_without_history(const Dataset& dataset, TimeSchema& times) {
  const EdgeHistory& history = dataset.history;
  const double end = dataset.end_of_fitting.value_or(kNever);
  Marks have_history(dataset.info.schema.types.relation_count());
  for (Index target = 0; target < history.relations.rows(); ++target) {
    for (Index bundle = history.first_bundle(target); bundle < history.first_bundle(target + 1); ++bundle) {
      const std::int64_t first = history.sources.offsets[bundle];
      const std::int64_t edges = history.end_at(bundle, end) - first;
      if (edges > 1 || (edges == 1 && history.times[first] > dataset.vertex_times[target]))
        have_history.add(history.relations.columns[bundle]);
    }
  }
  std::erase_if(times.dated_relations, [&](Index relation) { return !have_history[relation]; });
}

/// Rows that have lost their times would be seen by all labels.
void require_times_as_trained(const JoinedTables& tables, const ReadRequest& request, const Dataset& dataset) {
  const TimeSchema& trained = request.trained.times;
  TimeSchema found;
  find_dated_rows(tables, dataset, found);
  const GraphTypes& types = tables.types;
  const auto require = [&](std::vector<Index> TimeSchema::* dated, const std::vector<std::int64_t>& sizes,
                           const std::vector<std::string>& names, const char* rows) {
    for (const Index number : trained.*dated) {
      if (std::ranges::binary_search(found.*dated, number) ||
          (types.have_own_columns ? sizes.at(number) : dataset.info.edges) == 0)
        continue;
      throw InputError({dataset_path(request.options)},
                       fmt::format("in training the {}{} had times, and here they have none; name their column as then",
                                   rows, types.have_own_columns ? " of " + quote(names.at(number)) : ""));
    }
  };
  require(&TimeSchema::dated_types, dataset.info.type_sizes, names_among(types.vertices), "vertices");
  require(&TimeSchema::dated_relations, dataset.info.relation_sizes, names_among(types.relations), "edges");
  if (trained.are_dates != request.log->time_forms.are_dates())
    throw InputError({dataset_path(request.options)},
                     fmt::format("the weights were trained with {0} for times; give it {0} too",
                                 trained.are_dates ? "dates" : "numbers"));
}

/// Only its moments and their sizes.
MomentInfo count_training_moments(const Dataset& dataset) {
  std::vector<double> moments;
  for (Index row = 0; row < dataset.subjects.size(); ++row) {
    if ((dataset.splits[row] & bit_of(kTrain)) != 0) moments.push_back(dataset.moment_of(row));
  }
  std::ranges::sort(moments);
  MomentInfo info;
  for (const double moment : moments) {
    if (info.of_training.empty() || info.of_training.back() != moment) info.of_training.push_back(moment);
    info.sizes.resize(info.of_training.size());
    ++info.sizes.back();
  }
  return info;
}

MomentInfo survey_moments(const Dataset& dataset) {
  constexpr std::size_t kSampledEdges = 10'000;
  MomentInfo info = count_training_moments(dataset);
  const Subjects& subjects = dataset.subjects;
  std::vector<std::pair<Index, Index>> trained;
  for (Index row = 0; row < subjects.size(); ++row) {
    if ((dataset.splits[row] & bit_of(kTrain)) != 0)
      trained.emplace_back(subjects.vertices[row], subjects.targets.empty() ? 0 : subjects.targets[row]);
  }
  std::ranges::sort(trained);
  info.subjects = std::ranges::unique(trained).begin() - trained.begin();

  const std::vector<double>& times = dataset.history.times;
  std::vector<double> labels_from(info.sizes.size() + 1);  // by moment
  std::partial_sum(info.sizes.rbegin(), info.sizes.rend(), labels_from.rbegin() + 1);
  double seen = 0;
  double drawn = 0;
  for (std::size_t edge = 0; edge < times.size(); edge += 1 + (times.size() / kSampledEdges), ++drawn)
    seen += labels_from[std::ranges::lower_bound(info.of_training, times[edge]) - info.of_training.begin()];
  if (seen > 0) info.share_of_edges = seen / drawn / labels_from.front();

  info.latest = std::numeric_limits<double>::lowest();
  for (const std::vector<double>* some : {&times, &dataset.vertex_times}) {
    for (const double time : *some) info.latest = time == kNever ? info.latest : std::max(info.latest, time);
  }
  return info;
}

/// Labels with times of their own would each need a pass.
void choose_step(Dataset& dataset) {
  constexpr std::size_t kMostExactMoments = 512;
  constexpr double kRoundedMoments = 64;
  TimeSchema& times = dataset.info.schema.times;
  const std::vector<double> exact = count_training_moments(dataset).of_training;
  if (exact.size() <= kMostExactMoments) return;
  times.step = std::exp2(std::floor(std::log2((exact.back() - exact.front()) / kRoundedMoments)));
  if (2 * count_training_moments(dataset).sizes.size() > exact.size()) times.step = 0;
  if (times.step > 0)
    dataset.choices.push_back(
        {"dataset.time_step", fmt::to_string(times.step),
         fmt::format("the labels have {} different times, so each is rounded down, and they share "
                     "passes",
                     exact.size())});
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

void fit_time_schema(const JoinedTables& tables, const ReadRequest& request, Dataset& dataset) {
  TimeSchema& times = dataset.info.schema.times;
  const Subjects& subjects = dataset.subjects;
  times.labels_have_vertex_times =
      subjects.targets.empty() && subjects.times == pick(dataset.vertex_times, subjects.vertices);
  times.typical_age = median_age(dataset, dataset.end_of_fitting.value_or(kNever));
  if (request.adds_time_features && !request.has_trained_schema()) {
    find_dated_rows(tables, dataset, times);
    if (tables.types.have_own_columns) drop_relations_without_history(dataset, times);
  }
  times.step = request.options.time_step.value_or(0);
  if (!request.options.time_step) choose_step(dataset);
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
  if (tables.vertex_times.empty() && tables.links.times.empty() && request.required == Requires::labels)
    spdlog::warn("the labels have times, and no vertex or edge has, so each label sees all rows; name the rows' times");
  std::vector<double>& times = dataset.vertex_times = std::move(tables.vertex_times);
  times.resize(dataset.info.vertices, kUndated);
  dataset.end_of_fitting = find_end_of_fitting(dataset);
  if (!tables.origin.is_imported) warn_of_early_labels(dataset);
  if (std::ranges::count(tables.are_open, true) == 0) return;

  const auto is_open = [&](Index vertex) {
    return tables.are_open[tables.has_table_for_each_type() ? dataset.vertex_types[vertex] : 0];
  };
  std::vector<double> firsts(times.size(), kNever);
  for_each_edge(tables.edges, [&](const Edge& edge) {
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
    for_each_edge(*list, [&](const Edge& edge) {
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
  TimeSchema& times = dataset.info.schema.times;
  if (const TimeSchema& trained = request.trained.times; trained.is_dated) {
    require_times_as_trained(tables, request, dataset);
    times = trained;
    times.step = request.options.time_step.value_or(times.step);
  } else {
    fit_time_schema(tables, request, dataset);
  }
  dataset.info.moments = survey_moments(dataset);
}

}  // namespace graft
