#include "runtime/src/task/link/pair_sampler.hpp"

#include <algorithm>

#include "core/src/graph/marks.hpp"
#include "core/src/util/invariant.hpp"
#include "core/src/util/permutation.hpp"

namespace graft {
namespace {

enum Draw : std::uint8_t { kPoolDraw, kOrderOfPositives, kOrderOfNegatives, kNegativeDraw };

std::int64_t divide_up(std::int64_t count, std::int64_t by) { return (count + by - 1) / by; }

/// A place in the pool whose vertex is neither `source` nor one of its targets; -1 if there is none.
Index draw_from_pool(std::uint64_t key, std::span<const Index> pool, Index source, std::span<const Pair> trained_on) {
  constexpr std::size_t kRandomTries = 8;  // then it goes through the pool
  std::size_t place = 0;
  for (std::size_t attempt = 0; attempt < kRandomTries + pool.size(); ++attempt) {
    place = (attempt < kRandomTries ? mix(key, attempt) : place + 1) % pool.size();
    if (pool[place] != source && !std::ranges::binary_search(trained_on, pool[place], {}, &Pair::target))
      return static_cast<Index>(place);
  }
  return -1;
}

std::vector<std::int64_t> find_pool_starts(const LinkOptions& options, const DatasetInfo& info) {
  std::vector<std::int64_t> starts{0};
  for (const std::int64_t candidates : info.candidates) {
    const std::int64_t size = options.pool == 0 ? candidates : std::min(options.pool, candidates);
    starts.push_back(starts.back() + (info.negatives[kTrain].are_given ? 0 : size));
  }
  return starts;
}

}  // namespace

void PairRows::append(std::span<const Pair> pairs, const RowFinder& row_of) {
  for (const Pair& pair : pairs) {
    sources.push_back(row_of(pair.source));
    targets.push_back(row_of(pair.target));
    relations.push_back(pair.relation);
    assert_invariant(sources.back() >= 0 && targets.back() >= 0, "the plan brings both ends of each pair");
  }
}

std::int64_t pool_size(const LinkOptions& options, const DatasetInfo& info) {
  return find_pool_starts(options, info).back();
}

PairSampler::PairSampler(const LinkOptions& options, const DatasetInfo& info, const Batching& batching,
                         const LinkSupervision& own, std::int64_t seed, const RowFinder& row_of)
    : options_(&options),
      info_(&info),
      own_(&own),
      key_(hash_of(std::string_view("pairs"), seed)),
      batching_(&batching),
      pool_starts_(find_pool_starts(options, info)),
      positives_of_batch_(own.positives[kTrain].numbers, batching, mix(key_, kOrderOfPositives)),
      negatives_of_batch_(
          own.negatives[kTrain].numbers, info.negatives[kTrain].count, batching.batches(), mix(key_, kOrderOfNegatives),
          [&](std::int64_t place) { return place * batching.batches() / info.negatives[kTrain].count; }) {
  if (info.links_follow_time) periods_.emplace(own.places_in_time, periods_of(batching), batching, key_);
  positives_.append(own.positives[kTrain].pairs, row_of);
  negatives_.append(own.negatives[kTrain].pairs, row_of);
  for (const Pair& pair : own.positives[kTrain].pairs) trained_on_.push_back(with_question_of(pair, own.trained_on));
}

std::vector<Index> PairSampler::pool(std::int64_t update) const {
  std::vector<Index> vertices;
  for (std::size_t at = 0; const AllowedEnds& sides : own_->domain.allowed_ends) {
    const Permutation order(sides.candidates.size, mix(mix(key_, kPoolDraw), update) + at++);
    for (std::int64_t place = 0; std::ssize(vertices) < pool_starts_[at]; ++place)
      vertices.push_back(sides.candidates[order(place)]);
  }
  return vertices;
}

void PairSampler::draw_negatives(std::int64_t update, std::span<const Index> chosen, std::span<const Index> pool,
                                 std::span<const Index> pool_rows, PairBatch& batch) const {
  constexpr std::size_t kLeastParallelPairs = 1 << 14;
  const NumberedPairs& own = own_->positives[kTrain];
  const std::int64_t each = options_->negatives;
  const std::uint64_t key = mix(mix(key_, kNegativeDraw), update);
  PairRows& rows = batch.rows;
  rows.sources.resize(chosen.size() * (1 + each));
  rows.targets.resize(rows.sources.size());
  rows.relations.resize(rows.sources.size());

#pragma omp parallel for schedule(dynamic, 1024) if (rows.sources.size() > kLeastParallelPairs)
  for (std::size_t at = 0; at < chosen.size(); ++at) {
    const Index positive = chosen[at];
    const Index sides = own_->domain.ends_of_relation[rows.relations[at]];
    const std::int64_t start = pool_starts_[sides];
    const std::span<const Index> suitable = pool.subspan(start, pool_starts_[sides + 1] - start);
    for (std::int64_t draw = 0; draw < each; ++draw) {
      const Index place = draw_from_pool(mix(mix(key, own.numbers[positive]), draw), suitable,
                                         own.pairs[positive].source, trained_on_[positive]);
      const std::size_t pair = chosen.size() + (at * each) + draw;
      rows.sources[pair] = rows.sources[at];
      rows.targets[pair] = place < 0 ? -1 : pool_rows[start + place];
      rows.relations[pair] = rows.relations[at];
    }
  }

  for (Index pair = batch.positives; pair < rows.size(); ++pair) {
    if (rows.targets[pair] >= 0) continue;
    rows.targets[pair] = rows.sources[pair];
    batch.void_pairs.push_back(pair);
  }
}

PairBatch PairSampler::batch(std::int64_t update, std::span<const Index> pool, std::span<const Index> pool_rows) {
  const std::int64_t batches = batching_->batches();
  const std::int64_t index = (update - 1) % batches;
  const auto [chosen, periods] = periods_ ? (*periods_)(update) : MomentOrder::Drawn{positives_of_batch_(update)};
  const NegativesInfo& given = info_->negatives[kTrain];
  const std::int64_t each = given.are_given ? given.for_each_positive : options_->negatives;
  const std::int64_t all = batching_->labels_in(update);
  const std::int64_t unattached =
      divide_up((index + 1) * given.count, batches) - divide_up(index * given.count, batches);
  PairBatch batch{.positives = count_of(chosen),
                  .all_positives = static_cast<double>(all),
                  .all_negatives = static_cast<double>(each > 0 ? each * all : unattached),
                  .moments = pick(own_->moments, periods)};
  const auto add = [&](const PairRows& from, std::int64_t at) {
    batch.rows.sources.push_back(from.sources[at]);
    batch.rows.targets.push_back(from.targets[at]);
    batch.rows.relations.push_back(from.relations[at]);
  };

  for (const Index positive : chosen) {
    add(positives_, positive);
    if (batching_->hides_edges) std::ranges::copy(own_->hidden[positive], std::back_inserter(batch.edges));
  }
  if (!given.are_given) {
    draw_negatives(update, chosen, pool, pool_rows, batch);
  } else if (each == 0) {
    for (const Index negative : negatives_of_batch_(update)) add(negatives_, negative);
  } else {
    for (const Index positive : chosen) {
      for (std::int64_t at = positive * each; at < (positive + 1) * each; ++at) add(negatives_, at);
    }
  }
  return batch;
}

}  // namespace graft
