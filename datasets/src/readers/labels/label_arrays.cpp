#include "datasets/src/readers/labels/label_arrays.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "datasets/src/readers/readers.hpp"

namespace graft {

std::vector<double> read_time_array(const ArrayStore& store, const std::string& name, std::int64_t count) {
  if (!store.has(name)) return {};
  ArrayFile file = store.open(name);
  if (file.size() != count || file.type().is_text())
    throw InputError({file.name()},
                     fmt::format("the shape is {}; expected a number for each of the {} rows that it dates",
                                 file.shape_text(), count));
  std::vector<double> times(count);
  file.read(0, std::span(times));
  std::ranges::replace_if(times, [](double time) { return std::isnan(time); }, kUndated);
  return times;
}

Subjects read_subject_arrays(const ArrayStore& store, Index sources, Index targets) {
  if (!store.has("label_index")) return {};
  Subjects subjects;
  ArrayFile file = store.open("label_index");
  if (file.shape().size() == 2) {
    array_edges_between(store, "label_index", sources, targets).scan([&](std::span<Edge> slice) {
      std::ranges::transform(slice, std::back_inserter(subjects.vertices), &Edge::source);
      std::ranges::transform(slice, std::back_inserter(subjects.targets), &Edge::target);
    });
  } else {
    for_each_value(file, [&](std::int64_t at, double value) {
      if (!is_index_below(value, sources))
        throw InputError({file.name()},
                         fmt::format("entry {} is {}; expected a vertex in [0, {})", at, value, sources));
      subjects.vertices.push_back(static_cast<Index>(value));
    });
  }
  if (subjects.size() == 0) throw InputError({file.name()}, "it is empty; give a vertex or a pair for each label");
  subjects.times = read_time_array(store, "label_time", subjects.size());
  return subjects;
}

bool dates_labels(const ArrayStore& store, const ReadRequest& request) {
  if (request.asks_for_links() || !request.reads_times() || !store.has("y")) return false;
  return store.has(store.has("label_index") ? "label_time" : "node_time");
}

}  // namespace graft
