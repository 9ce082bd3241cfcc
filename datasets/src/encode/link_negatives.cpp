#include "datasets/src/encode/link_negatives.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/util/hash.hpp"

namespace graft {
namespace {

bool is_free(const Links& links, Pair pair) {
  return pair.source != pair.target && links.known.find(pair.source, pair.target) < 0 &&
         links.known.find(pair.target, pair.source) < 0;
}

/// Of the pairs of a source and a candidate, in a sample.
double free_share(const Links& links, const auto& draw) {
  constexpr int kSample = 10'000;
  int count = 0;
  for (int attempt = 0; attempt < kSample; ++attempt) count += is_free(links, draw(kTrain, attempt)) ? 1 : 0;
  return static_cast<double>(count) / kSample;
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
  constexpr double kLeastFreeShare = 0.01;
  Links& links = dataset.links;
  const auto draw = [&](Split split, std::uint64_t attempt) {
    const std::uint64_t key = mix(mix(request.options.split.seed, split), attempt);
    return Pair{links.sources[mix(key, 0) % links.sources.size()],
                links.candidates[mix(key, 1) % links.candidates.size()]};
  };
  const bool has_room =
      !links.sources.empty() && !links.candidates.empty() && free_share(links, draw) >= kLeastFreeShare;

  for (const Split split : kSplits) {
    std::vector<Pair>& negatives = links.negatives.at(split);
    const std::size_t positives = links.positives.at(split).size();
    if (const std::optional<EdgeList>& list = given.negatives.at(split)) {
      if (negatives.empty() && positives > 0)
        throw InputError({list->name}, "it has no pairs; list some, or leave it out to have negatives drawn");
      const auto edges =
          std::ranges::count_if(negatives, [&](Pair pair) { return links.known.find(pair.source, pair.target) >= 0; });
      if (edges > 0) spdlog::warn("{}: {} of these negatives are edges of the graph", list->name, edges);
      dataset.info.negatives[split] = {std::ssize(negatives), true, count_for_each_positive(links, split)};
      continue;
    }

    if (!has_room && positives > 0 && request.required == Requires::labels)
      throw InputError({dataset_path(request.options)},
                       "the graph is too dense to have negatives: 99% or more of its pairs are edges; keep only the "
                       "edges that count as links, such as the high ratings");
    for (std::uint64_t attempt = 0; has_room && split != kTrain && negatives.size() < positives; ++attempt) {
      if (const Pair pair = draw(split, attempt); is_free(links, pair)) negatives.push_back(pair);
    }
    dataset.info.negatives[split].count = std::ssize(negatives);
  }
}

}  // namespace graft
