#include "datasets/src/encode/subjects/time_schema.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/src/graph/marks.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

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
  tables.edges.for_each([&](const Edge& edge) {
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
  // Those without a table have their edges' times.
  for (Index type = 0; type < count_of(tables.are_open); ++type) {
    if (tables.are_open[type]) found.dated_types.push_back(type);
  }
  const GraphTypes& types = tables.types;
  const auto require = [&](std::vector<Index> TimeSchema::* dated, const std::vector<std::int64_t>& sizes,
                           const std::vector<std::string>& names, const char* rows) {
    for (const Index number : trained.*dated) {
      if (std::ranges::count(found.*dated, number) > 0 ||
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

void settle_time_schema(const JoinedTables& tables, const ReadRequest& request, Dataset& dataset) {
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
