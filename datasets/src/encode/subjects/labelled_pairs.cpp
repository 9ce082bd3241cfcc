#include "datasets/src/encode/subjects/labelled_pairs.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <tuple>

#include "datasets/src/encode/subjects/own_rows.hpp"

namespace graft {
namespace {

/// Some rows of subjects, by their two ends in either order and their time.
class PairSet {
 public:
  PairSet(const Subjects& subjects, const auto& has_row) {
    for (Index row = 0; row < subjects.size(); ++row) {
      if (has_row(row))
        keys_.push_back(key_of(subjects.vertices[row], subjects.targets[row],
                               subjects.times.empty() ? kUndated : subjects.times[row]));
    }
    std::ranges::sort(keys_);
  }

  bool has(const Edge& edge, double time) const {
    return std::ranges::binary_search(keys_, key_of(edge.source, edge.target, time));
  }

 private:
  using Key = std::tuple<Index, Index, double>;
  static Key key_of(Index one, Index other, double time) { return {std::min(one, other), std::max(one, other), time}; }

  std::vector<Key> keys_;
};

/// A relation can tell a label if another one could have joined the same vertices.
bool may_tell_labels(const JoinedTables& tables) {
  std::set<std::pair<Index, Index>> ends;
  const GraphTypes& types = tables.types;
  for (const Relation& relation :
       std::span(types.relations).first(std::min(count_of(types.relations), types.forward_count()))) {
    if (!ends.emplace(relation.source, relation.target).second) return true;
  }
  return tables.edges.weighted || !tables.edge_features.empty();
}

}  // namespace

void hold_out_labelled_pairs(JoinedTables& tables, std::span<const SplitBits> splits, Dataset& dataset) {
  const bool is_dated = dataset.info.schema.times.is_dated;
  const bool may_tell = dataset.info.edges_may_tell_labels = may_tell_labels(tables);
  if (!splits.empty() && (may_tell || !is_dated)) {
    // Those after the training are the past of later labels, like any other row.
    double last_trained = kUndated;
    for (Index row = 0; is_dated && row < count_of(splits); ++row) {
      if (splits[row] == bit_of(kTrain)) last_trained = std::max(last_trained, dataset.subjects.times[row]);
    }
    const auto held_out = std::make_shared<const PairSet>(dataset.subjects, [&](Index row) {
      return splits[row] > bit_of(kTrain) && (!is_dated || dataset.subjects.times[row] < last_trained);
    });
    const auto times =
        std::make_shared<const std::vector<double>>(is_dated ? tables.links.times : std::vector<double>());
    tables.edges = filtered(std::move(tables.edges), [held_out, times](const Edge& edge) {
      return !held_out->has(edge, times->empty() ? kUndated : (*times)[edge.row]);
    });
  }
  if (is_dated) delay_own_rows(dataset.subjects, tables);
  if (!is_dated || tables.links.times.empty()) return;

  const PairSet labelled(dataset.subjects, [](Index /*row*/) { return true; });
  std::vector<double> times = tables.links.times;
  tables.edges.for_each([&](const Edge& edge) {
    if (const double time = tables.time_of(edge); labelled.has(edge, time))
      times[edge.row] = std::nextafter(time, kNever);
  });
  tables.links.times = std::move(times);
}

bool has_labels_on_edges(const Dataset& dataset) {
  return dataset.info.schema.labels_pairs && !dataset.info.schema.times.is_dated &&
         std::ranges::any_of(std::views::iota(0, dataset.subjects.size()),
                             [&](Index row) { return is_an_edge(dataset, row); });
}

}  // namespace graft
