#include "runtime/src/task/subjects/subject_supervision.hpp"

#include <algorithm>

#include "core/src/util/hash.hpp"
#include "datasets/src/encode/subjects/labelled_pairs.hpp"
#include "runtime/src/task/label_settings.hpp"

namespace graft {
namespace {

/// A row of labels, with what it shares a pass by.
struct GroupedRow {
  double group = 0;
  Index row = 0;

  auto operator<=>(const GroupedRow&) const = default;
};

/// Dated rows go by their moment. Undated pairs that are edges are scored without those, as in training: a part of them
/// at a time, so that most of the graph is there. All other pairs see the whole graph.
std::vector<GroupedRow> group_rows(const Dataset& dataset, Purpose purpose) {
  constexpr std::uint64_t kParts = 10;
  std::vector<GroupedRow> rows;
  for (Index row = 0; row < dataset.subjects.size(); ++row) {
    if ((purposes_scoring(dataset.splits[row]) & bit_of(purpose)) == 0) continue;
    GroupedRow& grouped = rows.emplace_back(0, row);
    if (dataset.info.schema.times.is_dated) {
      grouped.group = dataset.moment_of(row);
    } else if (purpose != kTraining && dataset.info.labels_are_on_edges && is_an_edge(dataset, row)) {
      grouped.group = static_cast<double>(1 + (hash_of(dataset.name_of_label(row, true)) % kParts));
    }
  }
  std::ranges::sort(rows);
  return rows;
}

void add_row(const Dataset& dataset, Index row, SubjectSupervision& own) {
  const Subjects& subjects = dataset.subjects;
  own.labels.add(dataset.labels, dataset.splits, row);
  own.places.push_back(GlobalId{row});
  own.vertices.push_back(subjects.vertices[row]);
  if (!subjects.targets.empty()) own.targets.push_back(subjects.targets[row]);
  if (dataset.info.labels_are_on_edges) own.hidden.add(dataset, subjects.vertices[row], subjects.targets[row]);
}

SubjectSupervision supervise(const Dataset& dataset, Purpose purpose, const std::vector<bool>& owns,
                             bool mixes_moments) {
  const bool is_dated = dataset.info.schema.times.is_dated;
  const std::vector<GroupedRow> rows = group_rows(dataset, purpose);
  SubjectSupervision own;
  for (std::int64_t number = 0, in_pass = 0; number < std::ssize(rows); ++number) {
    const auto [group, row] = rows[number];
    const bool is_own = owns[dataset.subjects.vertices[row]];
    if (is_own) add_row(dataset, row, own);
    if (purpose == kTraining) {
      if (is_own) own.numbers.push_back(number);
      continue;
    }

    const bool is_new_group = number == 0 || group != rows[number - 1].group;
    const bool is_full = is_dated && mixes_moments && in_pass == kLabelsInPass;
    if (number == 0 || is_full || (is_new_group && !(is_dated && mixes_moments))) {
      own.moments_of_pass.emplace_back();
      own.ends_of_pass.emplace_back();
      in_pass = 0;
    }
    std::vector<double>& moments = own.moments_of_pass.back();
    if (is_dated && (in_pass++ == 0 || is_new_group)) moments.push_back(group);
    if (is_dated && is_own) own.moments.push_back(count_of(moments) - 1);
    own.ends_of_pass.back() = count_of(own.places);
  }
  return own;
}

}  // namespace

std::vector<SubjectSupervision> supervise_subjects(const Dataset& dataset, const Shard& shard, bool mixes_moments) {
  const std::vector<bool> owns = owned_vertices(shard, dataset.info.vertices);
  std::vector<SubjectSupervision> by_purpose(shard.schedules.size());
  for (const Purpose purpose : {kTraining, kEvaluation, kPrediction}) {
    if (!shard.schedules.at(purpose).steps.empty())
      by_purpose[purpose] = supervise(dataset, purpose, owns, mixes_moments);
  }
  return by_purpose;
}

}  // namespace graft
