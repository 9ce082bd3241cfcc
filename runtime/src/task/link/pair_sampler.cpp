#include "runtime/src/task/link/pair_sampler.hpp"

#include <algorithm>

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

RowFinder::RowFinder(std::span<const GlobalId> vertices) {
  rows_.reserve(vertices.size());
  for (const GlobalId vertex : vertices) rows_.emplace_back(to_integer(vertex), rows_.size());
  std::ranges::sort(rows_);
}

Index RowFinder::operator()(Index vertex) const {
  const auto found = std::ranges::lower_bound(rows_, std::pair(vertex, 0));
  return found != rows_.end() && found->first == vertex ? found->second : -1;
}

void RowFinder::append(std::span<const Pair> pairs, PairRows& rows) const {
  for (const Pair& pair : pairs) {
    rows.sources.push_back((*this)(pair.source));
    rows.targets.push_back((*this)(pair.target));
    rows.relations.push_back(pair.relation);
    assert_invariant(rows.sources.back() >= 0 && rows.targets.back() >= 0, "the plan brings both ends of each pair");
  }
}

std::int64_t count_batches(const LinkOptions& options, const DatasetInfo& info) {
  return options.batch_size == 0 ? 1
                                 : std::max<std::int64_t>(1, divide_up(info.split_sizes[kTrain], options.batch_size));
}

std::int64_t pool_size(const LinkOptions& options, const DatasetInfo& info) {
  return find_pool_starts(options, info).back();
}

PairSampler::PairSampler(const LinkOptions& options, const DatasetInfo& info, const LinkSupervision& own,
                         std::int64_t seed, const RowFinder& row_of)
    : options_(&options),
      info_(&info),
      own_(&own),
      key_(hash_of(std::string_view("pairs"), seed)),
      batches_(count_batches(options, info)),
      pool_starts_(find_pool_starts(options, info)) {
  row_of.append(own.positives[kTrain].pairs, positives_);
  row_of.append(own.negatives[kTrain].pairs, negatives_);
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

void PairSampler::shuffle(std::int64_t epoch) {
  const auto by_batch = [&](const NumberedPairs& own, std::int64_t all, Draw draw, const auto& batch_at) {
    const Permutation order(all, mix(mix(key_, draw), epoch));
    std::vector<Index> batches(own.numbers.size());
    for (std::size_t at = 0; batches_ > 1 && at < batches.size(); ++at)
      batches[at] = static_cast<Index>(batch_at(order(own.numbers[at])));
    return build_csr(static_cast<Index>(batches_), [&](const auto& emit) {
      for (Index at = 0; const Index batch : batches) emit(batch, at++);
    });
  };
  const std::int64_t negatives = info_->negatives[kTrain].count;
  positives_of_batch_ = by_batch(own_->positives[kTrain], info_->split_sizes[kTrain], kOrderOfPositives,
                                 [&](std::int64_t place) { return place / options_->batch_size; });
  negatives_of_batch_ = by_batch(own_->negatives[kTrain], negatives, kOrderOfNegatives,
                                 [&](std::int64_t place) { return place * batches_ / negatives; });
  shuffled_epoch_ = epoch;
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
  const std::int64_t epoch = batches_ == 1 ? 0 : (update - 1) / batches_;
  const auto index = static_cast<Index>((update - 1) % batches_);
  if (epoch != shuffled_epoch_) shuffle(epoch);

  const std::span<const Index> chosen = positives_of_batch_[index];
  const NegativesInfo& given = info_->negatives[kTrain];
  const std::int64_t each = given.are_given ? given.for_each_positive : options_->negatives;
  const std::int64_t left = info_->split_sizes[kTrain] - (index * options_->batch_size);
  const std::int64_t all = batches_ == 1 ? left : std::min(left, options_->batch_size);
  const std::int64_t unattached =
      divide_up((index + 1) * given.count, batches_) - divide_up(index * given.count, batches_);
  PairBatch batch{.positives = count_of(chosen),
                  .all_positives = static_cast<double>(all),
                  .all_negatives = static_cast<double>(each > 0 ? each * all : unattached)};
  const auto add = [&](const PairRows& from, std::int64_t at) {
    batch.rows.sources.push_back(from.sources[at]);
    batch.rows.targets.push_back(from.targets[at]);
    batch.rows.relations.push_back(from.relations[at]);
  };

  for (const Index positive : chosen) add(positives_, positive);
  if (!given.are_given) {
    draw_negatives(update, chosen, pool, pool_rows, batch);
  } else if (each == 0) {
    for (const Index negative : negatives_of_batch_[index]) add(negatives_, negative);
  } else {
    for (const Index positive : chosen) {
      for (std::int64_t at = positive * each; at < (positive + 1) * each; ++at) add(negatives_, at);
    }
  }
  return batch;
}

}  // namespace graft
