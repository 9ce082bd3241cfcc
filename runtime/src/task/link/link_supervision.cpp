#include "runtime/src/task/link/link_supervision.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/src/util/hash.hpp"

namespace graft {
namespace {

/// Calls `visit(home, number, is_positive, pair)` on a split's pairs, where `home` is the vertex that it is scored at.
void for_each_pair(const Dataset& dataset, Split split, const auto& visit) {
  const std::vector<Pair>& positives = dataset.links.positives.at(split);
  const std::int64_t each = dataset.info.negatives[split].for_each_positive;
  for (std::int64_t number = 0; const Pair& pair : positives) visit(pair.source, number++, true, pair);
  for (std::int64_t number = 0; const Pair& pair : dataset.links.negatives.at(split)) {
    visit(each > 0 ? positives[number / each].source : pair.source, number, false, pair);
    ++number;
  }
}

}  // namespace

LinkSupervision supervise_links(const Dataset& dataset, const Shard& shard, bool ranks_candidates) {
  const Links& links = dataset.links;
  const std::vector<bool> owns = owned_vertices(shard, dataset.info.vertices);

  LinkSupervision own{std::vector<NumberedPairs>(kSplits.size()), std::vector<NumberedPairs>(kSplits.size())};
  for (const Split split : kSplits) {
    if (!shard.schedules.at(split == kTrain ? kTraining : kEvaluation).has(StepKind::pairs)) continue;
    for_each_pair(dataset, split, [&](Index home, std::int64_t number, bool is_positive, Pair pair) {
      if (!owns[home]) return;
      NumberedPairs& list = (is_positive ? own.positives : own.negatives)[split];
      list.numbers.push_back(number);
      list.pairs.push_back(pair);
    });
  }

  if (shard.schedules.at(kTraining).has(StepKind::pairs) && !dataset.info.negatives[kTrain].are_given)
    std::ranges::copy_if(links.trained_on, std::back_inserter(own.trained_on),
                         [&](Pair pair) { return owns[pair.source]; });
  own.domain = links.domain;
  own.subsets = links.subsets;
  if (!ranks_candidates) return own;

  own.held_out = held_out_by_question(links);
  std::ranges::copy_if(links.known, std::back_inserter(own.known), [&](Pair pair) { return owns[pair.target]; });
  return own;
}

void place_in_time(std::span<const double> times, std::int64_t batch_size, LinkSupervision& own) {
  std::vector<std::int64_t> order(times.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::int64_t number) { return std::pair(times[number], mix(0, number)); });
  std::vector<std::int64_t> places(order.size());
  for (std::int64_t place = 0; const std::int64_t number : order) {
    if (place % batch_size == 0) own.moments.push_back(std::nextafter(times[number], kUndated));
    places[number] = place++;
  }
  for (const std::int64_t number : own.positives[kTrain].numbers) own.places_in_time.push_back(places[number]);
}

std::vector<std::int64_t> periods_of(const Batching& batching) {
  std::vector<std::int64_t> periods;
  for (std::int64_t left = batching.labels; left > 0; left -= batching.size)
    periods.push_back(std::min(left, batching.size));
  return periods;
}

Csr ends_to_read(const Dataset& dataset, std::span<const Split> splits) {
  Csr ends = build_csr(static_cast<Index>(dataset.info.vertices), [&](const auto& emit) {
    for (const Split split : splits) {
      for_each_pair(dataset, split, [&](Index home, std::int64_t, bool, Pair pair) {
        if (pair.source != home) emit(home, pair.source);
        if (pair.target != home) emit(home, pair.target);
      });
    }
  });
  sort_and_merge(ends);
  return ends;
}

std::vector<HeldOutPair> held_out_by_question(const Links& links) {
  std::vector<HeldOutPair> all;
  for (const Split split : {kValidation, kTest}) {
    for (const Pair& pair : links.positives.at(split)) all.push_back({pair, split, std::ssize(all)});
  }
  std::ranges::stable_sort(all, {}, [](const HeldOutPair& held) { return std::pair(held.pair.relation, held.pair); });
  return all;
}

}  // namespace graft
