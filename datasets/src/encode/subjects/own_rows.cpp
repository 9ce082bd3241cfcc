#include "datasets/src/encode/subjects/own_rows.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/src/graph/history.hpp"

namespace graft {
namespace {

/// By vertex: the first of those `rows` that edges among rows of one time connect it with.
std::vector<Index> find_events(const JoinedTables& tables, const std::vector<bool>& rows) {
  const std::vector<double>& times = tables.vertex_times;
  std::vector<Index> events(times.size());
  std::iota(events.begin(), events.end(), 0);
  const auto first_of = [&](Index vertex) {
    while (events[vertex] != vertex) vertex = events[vertex] = events[events[vertex]];
    return vertex;
  };
  tables.edges.for_each([&](const Edge& edge) {
    const double time = times[edge.source];
    if (!rows[edge.source] || !rows[edge.target] || times[edge.target] != time || tables.time_of(edge) > time) return;
    const Index one = first_of(edge.source);
    const Index other = first_of(edge.target);
    events[std::max(one, other)] = std::min(one, other);
  });
  for (Index& event : events) event = events[event];
  return events;
}

}  // namespace

void delay_own_rows(const Subjects& pairs, JoinedTables& tables) {
  std::vector<double>& times = tables.vertex_times;
  if (times.empty()) return;
  std::vector<bool> are_rows(times.size());  // dated, and no end of a pair of their own time
  std::vector<bool> are_ends(times.size());
  for (std::size_t vertex = 0; vertex < times.size(); ++vertex) are_rows[vertex] = std::isfinite(times[vertex]);
  for (Index pair = 0; pair < pairs.size(); ++pair) {
    for (const Index end : {pairs.vertices[pair], pairs.targets[pair]}) {
      are_ends[end] = true;
      if (times[end] == pairs.times[pair]) are_rows[end] = false;
    }
  }

  const std::vector<Index> events = find_events(tables, are_rows);
  using Visit = std::pair<std::pair<Index, double>, Index>;  // an end at a time, and an event that names it then
  std::vector<Visit> visits;
  tables.edges.for_each([&](const Edge& edge) {
    for (const auto& [row, end] : {std::pair(edge.source, edge.target), std::pair(edge.target, edge.source)}) {
      if (are_rows[row] && are_ends[end] && tables.time_of(edge) <= times[row])
        visits.push_back({{end, times[row]}, events[row]});
    }
  });
  std::ranges::sort(visits);

  std::vector<bool> are_own(times.size());  // by event
  for (Index pair = 0; pair < pairs.size(); ++pair) {
    const auto visits_of = [&](Index end) {
      return std::ranges::equal_range(visits, std::pair(end, pairs.times[pair]), {}, &Visit::first);
    };
    auto fewer = visits_of(pairs.vertices[pair]);
    auto more = visits_of(pairs.targets[pair]);
    if (fewer.size() > more.size()) std::swap(fewer, more);
    for (const Visit& visit : fewer) {
      if (std::ranges::binary_search(more, visit.second, {}, &Visit::second)) are_own[visit.second] = true;
    }
  }
  for (std::size_t vertex = 0; vertex < times.size(); ++vertex) {
    if (are_own[events[vertex]]) times[vertex] = std::nextafter(times[vertex], kNever);
  }
}

}  // namespace graft
