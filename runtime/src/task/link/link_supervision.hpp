#pragma once

#include "datasets/src/data/dataset.hpp"
#include "partition/src/plan/shard.hpp"
#include "runtime/src/task/batches/hidden_pairs.hpp"

/// A pair is scored by the owner of its source. A given negative that belongs to a positive is scored with that.
namespace graft {

/// Pairs with their numbers in the dataset's list.
struct NumberedPairs {
  std::vector<std::int64_t> numbers;
  std::vector<Pair> pairs;
};

void fields(auto& archive, MaybeConst<NumberedPairs> auto& self) { archive(self.numbers, self.pairs); }

/// A positive of the validation or the test.
struct HeldOutPair {
  Pair pair;
  Split split = kValidation;
  std::int64_t position = 0;  // among the positives of both
};

void fields(auto& archive, MaybeConst<HeldOutPair> auto& self) { archive(self.pair, self.split, self.position); }

/// What one rank knows of a link task.
struct LinkSupervision {
  std::vector<NumberedPairs> positives;  // by Split: those that it scores
  std::vector<NumberedPairs> negatives;
  std::vector<Pair> trained_on;  // sorted: the pairs of its sources that may not be drawn as negatives
  LinkDomain domain;
  std::vector<std::uint8_t> subsets;  // as in Links
  HiddenPairs hidden;                 // by training positive, where a batch's pairs are hidden

  // Only where the training follows time. Its positives are then cut into *periods* of one batch each.
  std::vector<std::int64_t> places_in_time;  // by own training positive, among all ranks'
  std::vector<double> moments;               // by period: just before its first pair

  // Only where targets are ranked among all candidates:
  std::vector<HeldOutPair> held_out;  // all, by question
  std::vector<Pair> known;            // sorted: the edges to its own vertices, which no ranking has
};

void fields(auto& archive, MaybeConst<LinkSupervision> auto& self) {
  archive(self.positives, self.negatives, self.trained_on, self.domain, self.subsets, self.hidden, self.places_in_time,
          self.moments, self.held_out, self.known);
}

LinkSupervision supervise_links(const Dataset& dataset, const Shard& shard, bool ranks_candidates);
/// Fills in its places and moments, from the `times` of all training positives.
void place_in_time(std::span<const double> times, std::int64_t batch_size, LinkSupervision& own);
/// The number of positives in each period.
std::vector<std::int64_t> periods_of(const Batching& batching);

/// By vertex: the other ends of the pairs that its owner scores for it, in these splits.
Csr ends_to_read(const Dataset& dataset, std::span<const Split> splits);

/// By relation, source and target.
std::vector<HeldOutPair> held_out_by_question(const Links& links);

}  // namespace graft
