#include "datasets/src/encode/links/link_cuts.hpp"

#include <algorithm>
#include <cmath>

#include "core/src/util/hash.hpp"

namespace graft {
namespace {

using KeyOf = std::function<double(const Edge&)>;
/// The keys from which on edges are for validation, and for the test.
using Cuts = std::array<double, 2>;

/// In rising order. The rows with the same key and the same two ends count once.
std::vector<double> keys_of(const EdgeList& edges, const KeyOf& key_of) {
  std::vector<std::tuple<double, Index, Index>> rows;
  edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) {
      if (!edge.is_added && edge.source != edge.target && key_of(edge) != RawLinks::kUndated)
        rows.emplace_back(key_of(edge), std::min(edge.source, edge.target), std::max(edge.source, edge.target));
    }
  });
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  std::vector<double> keys(rows.size());
  std::ranges::transform(rows, keys.begin(), [](const auto& row) { return std::get<0>(row); });
  return keys;
}

/// The key that this share of them lies below. A long run of equal keys goes to the side that misses the share less.
double key_after(double share, const std::vector<double>& keys) {
  constexpr double kNegligibleShare = 0.05;
  const auto size = static_cast<double>(keys.size());
  const auto wanted =
      keys.begin() + std::min(std::ssize(keys), static_cast<std::ptrdiff_t>(std::llround(share * size)));
  if (wanted == keys.end()) return INFINITY;
  const auto [first, end] = std::ranges::equal_range(keys, *wanted);
  const bool goes_before =
      static_cast<double>(wanted - first) > kNegligibleShare * size && end - wanted < wanted - first;
  return goes_before && end != keys.end() ? *end : *wanted;
}

/// The nearest cuts that leave no split empty. With too few different keys for that, the validation goes without.
Cuts with_no_split_empty(Cuts cuts, std::vector<double> keys, const SplitOptions& options) {
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  const std::int64_t count = std::ssize(keys);
  const std::int64_t for_test = options.train + options.val < 1 - 1e-9 && count > 1 ? 1 : 0;
  const std::int64_t for_validation = options.val > 0 && count > 1 + for_test ? 1 : 0;
  std::int64_t least = std::min<std::int64_t>(1, count);
  for (std::int64_t most = count - for_test - for_validation; double& cut : cuts) {
    const std::int64_t place = std::ranges::lower_bound(keys, cut) - keys.begin();
    const std::int64_t allowed = std::clamp(place, least, most);
    if (allowed != place) cut = allowed < count ? keys[allowed] : INFINITY;
    least = allowed + for_validation;
    most = count - for_test;
  }
  return cuts;
}

Cuts cuts_by_share(const std::vector<double>& keys, const SplitOptions& options) {
  return {key_after(options.train, keys), key_after(options.train + options.val, keys)};
}

EdgeSplitter cutting_at(Cuts cuts, KeyOf key_of) {
  return [cuts, key = std::move(key_of)](const Edge& edge) {
    const double own = key(edge);
    return own < cuts[0] ? kTrain : (own < cuts[1] ? kValidation : kTest);
  };
}

/// By row: the earliest time of any edge between its two ends.
std::vector<double> first_times(const EdgeList& edges, std::vector<double> times) {
  std::vector<std::tuple<Index, Index, double, std::int64_t>> rows;
  edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice)
      rows.emplace_back(std::min(edge.source, edge.target), std::max(edge.source, edge.target), times[edge.row],
                        edge.row);
  });
  std::ranges::sort(rows);
  for (auto first = rows.begin(), next = first; next != rows.end(); ++next) {
    if (std::get<0>(*next) != std::get<0>(*first) || std::get<1>(*next) != std::get<1>(*first)) first = next;
    times[std::get<3>(*next)] = std::get<2>(*first);
  }
  return times;
}

KeyOf by_row(std::vector<double> keys) {
  return [all = std::make_shared<const std::vector<double>>(std::move(keys))](const Edge& edge) {
    return (*all)[edge.row];
  };
}

}  // namespace

EdgeSplitter split_at_random(const EdgeList& edges, const SplitOptions& options, const Dataset& dataset) {
  const auto hashes = std::make_shared<std::vector<std::uint64_t>>();
  for (std::int64_t vertex = 0; vertex < dataset.info.vertices; ++vertex)
    hashes->push_back(hash_of(dataset.id_of(vertex), options.seed));
  const KeyOf key_of = [hashes](const Edge& edge) {
    const auto [low, high] = std::minmax((*hashes)[edge.source], (*hashes)[edge.target]);
    return std::ldexp(static_cast<double>(mix(low, high)), -64);
  };
  const Cuts fixed{options.train, options.train + options.val};
  if (options.method == SplitMethod::by_id) return cutting_at(fixed, key_of);
  std::vector<double> keys = keys_of(edges, key_of);
  return cutting_at(options.method == SplitMethod::stable ? with_no_split_empty(fixed, std::move(keys), options)
                                                          : cuts_by_share(keys, options),
                    key_of);
}

EdgeSplitter split_by_time(const EdgeList& edges, std::vector<double> times, const SplitOptions& options) {
  const KeyOf first = options.isolate ? by_row(first_times(edges, times)) : nullptr;
  const KeyOf own = by_row(std::move(times));
  const std::vector<double> keys = keys_of(edges, first ? first : own);
  if (keys.empty() || keys.front() == keys.back()) return {};
  const Cuts cuts = with_no_split_empty(cuts_by_share(keys, options), keys, options);
  if (!first) return cutting_at(cuts, own);
  // A later repeat of a training edge would bring its weight and its features from the future.
  return [of_pair = cutting_at(cuts, first), of_row = cutting_at(cuts, own)](const Edge& edge) {
    return of_pair(edge) == kTrain && of_row(edge) != kTrain ? std::nullopt : of_pair(edge);
  };
}

}  // namespace graft
