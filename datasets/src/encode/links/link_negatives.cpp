#include "datasets/src/encode/links/link_negatives.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

#include "core/src/util/hash.hpp"

namespace graft {
namespace {

bool is_free(const Links& links, Pair pair) {
  return pair.source != pair.target && !std::ranges::binary_search(links.known, pair) &&
         !std::ranges::binary_search(links.known, Pair{pair.target, pair.source, pair.relation});
}

/// Any source and candidate of a relation.
Pair draw_pair(const Links& links, Index relation, std::uint64_t key) {
  const auto& [sources, candidates] = links.domain.of(relation);
  return {sources[static_cast<std::int64_t>(mix(key, 0) % sources.size)],
          candidates[static_cast<std::int64_t>(mix(key, 1) % candidates.size)], relation};
}

/// By relation: whether 1% of a sample of its pairs are free.
std::map<Index, bool> find_room(const Links& links) {
  constexpr int kSample = 10'000;
  constexpr int kLeastFree = kSample / 100;
  std::map<Index, bool> has_room;
  for (const Pair& pair : links.positives | std::views::join) {
    if (has_room.contains(pair.relation)) continue;
    int free = 0;
    for (int attempt = 0; attempt < kSample && free < kLeastFree; ++attempt)
      free += is_free(links, draw_pair(links, pair.relation, attempt)) ? 1 : 0;
    has_room[pair.relation] = free == kLeastFree;
  }
  return has_room;
}

std::vector<Pair> either_way_round(std::span<const Pair> pairs) {
  std::vector<Pair> both;
  for (const Pair& pair : pairs) both.insert(both.end(), {pair, {pair.target, pair.source, pair.relation}});
  std::ranges::sort(both);
  return both;
}

/// In training, the numbers tell. Held-out ones must also share their positive's source, as those of ogbl-citation2 do.
std::int64_t count_for_each_positive(const Links& links, Split split) {
  const std::vector<Pair>& positives = links.positives.at(split);
  const std::vector<Pair>& negatives = links.negatives.at(split);
  if (positives.empty() || negatives.size() % positives.size() != 0) return 0;
  const std::int64_t each = std::ssize(negatives) / std::ssize(positives);
  for (std::size_t at = 0; split != kTrain && at < negatives.size(); ++at) {
    if (each == 1 || negatives[at].source != positives[at / each].source) return 0;
  }
  return each;
}

}  // namespace

void settle_negatives(const RawLinks& given, const ReadRequest& request, Dataset& dataset) {
  Links& links = dataset.links;
  const bool has_room = std::ranges::all_of(find_room(links), [](const auto& entry) { return entry.second; });
  std::vector<Pair> of_validation;  // sorted, either way round
  for (const Split split : kSplits) {
    std::vector<Pair>& negatives = links.negatives.at(split);
    const std::size_t positives = links.positives.at(split).size();
    if (split == kTest && request.options.split.method == SplitMethod::stable)
      of_validation = either_way_round(links.negatives[kValidation]);
    if (const std::optional<EdgeList>& list = given.negatives.at(split)) {
      if (negatives.empty() && positives > 0)
        throw InputError({list->name}, "it has no pairs; list some, or leave it out to have negatives drawn");
      const auto edges =
          std::ranges::count_if(negatives, [&](Pair pair) { return std::ranges::binary_search(links.known, pair); });
      if (edges > 0) spdlog::warn("{}: {} of these negatives are edges of the graph", list->name, edges);
      const std::int64_t each = count_for_each_positive(links, split);
      dataset.info.negatives[split] = {std::ssize(negatives), true, each, each > 0 || !links.are_typed};
      continue;
    }

    if (!has_room && positives > 0 && request.required == Requires::labels)
      throw InputError({dataset_path(request.options)},
                       "the graph is too dense to have negatives: 99% or more of its pairs are edges; keep only the "
                       "edges that count as links, such as the high ratings");
    // Where the validation has taken nearly all non-edges, the test has to share them.
    constexpr int kMostSharedInARow = 1000;
    int shared_in_a_row = 0;
    for (std::uint64_t attempt = 0; has_room && split != kTrain && negatives.size() < positives; ++attempt) {
      const Pair pair = draw_pair(links, links.positives.at(split)[negatives.size()].relation,
                                  mix(mix(request.options.split.seed, split), attempt));
      if (!is_free(links, pair) ||
          (std::ranges::binary_search(of_validation, pair) && ++shared_in_a_row < kMostSharedInARow))
        continue;
      negatives.push_back(pair);
      if (shared_in_a_row < kMostSharedInARow) shared_in_a_row = 0;
    }
    dataset.info.negatives[split].count = std::ssize(negatives);
  }
}

}  // namespace graft
