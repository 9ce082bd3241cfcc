#pragma once

#include <vector>

#include "runtime/src/task/batches/hidden_pairs.hpp"
#include "runtime/src/task/objective.hpp"

namespace graft {

/// A pass without gradients scores at most so many dated labels, each of which may have thousands of rows of its own.
inline constexpr std::int64_t kLabelsInPass = 512;

/// The rows of labels that one rank scores for one purpose: those whose vertex, or whose pair's source, it owns. For
/// training they are in the order of their numbers, and else in that of their passes.
struct SubjectSupervision {
  Supervision labels;
  std::vector<GlobalId> places;  // among the dataset's rows
  std::vector<Index> vertices;
  std::vector<Index> targets;  // of pairs
  HiddenPairs hidden;          // if any labels are on edges

  std::vector<std::int64_t> numbers;  // in training, as a MomentOrder has them

  // These are for the other purposes.
  std::vector<std::vector<double>> moments_of_pass;  // all ranks have all passes
  std::vector<Index> ends_of_pass;
  std::vector<Index> moments;  // by row: a position among its pass's
};

void fields(auto& archive, MaybeConst<SubjectSupervision> auto& self) {
  archive(self.labels, self.places, self.vertices, self.targets, self.hidden, self.numbers, self.moments_of_pass,
          self.ends_of_pass, self.moments);
}

/// By Purpose; empty for one that the shard has no schedule for. Unless it `mixes_moments`, each has its own passes.
std::vector<SubjectSupervision> supervise_subjects(const Dataset& dataset, const Shard& shard, bool mixes_moments);

}  // namespace graft
