#include "datasets/src/encode/links/link_cuts.hpp"

#include <algorithm>
#include <cmath>

#include "core/src/util/hash.hpp"
#include "datasets/src/encode/cuts.hpp"

namespace graft {
namespace {

using KeyOf = std::function<double(const Edge&)>;

/// In rising order. The rows with the same key and the same two ends count once.
std::vector<double> keys_of(const EdgeList& edges, const KeyOf& key_of) {
  std::vector<std::tuple<double, Index, Index>> rows;
  edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) {
      if (!edge.is_added && edge.source != edge.target && key_of(edge) != kUndated)
        rows.emplace_back(key_of(edge), std::min(edge.source, edge.target), std::max(edge.source, edge.target));
    }
  });
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  std::vector<double> keys(rows.size());
  std::ranges::transform(rows, keys.begin(), [](const auto& row) { return std::get<0>(row); });
  return keys;
}

EdgeSplitter cutting_at(Cuts cuts, KeyOf key_of) {
  return [cuts, key = std::move(key_of)](const Edge& edge) { return split_at(cuts, key(edge)); };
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

EdgeSplitter split_by_time(const EdgeList& edges, std::vector<double> times, const ReadRequest& request) {
  const KeyOf first = request.options.split.isolate ? by_row(first_times(edges, times)) : nullptr;
  const KeyOf own = by_row(std::move(times));
  const std::vector<double> keys = keys_of(edges, first ? first : own);
  if (keys.empty() || keys.front() == keys.back()) return {};
  const Cuts cuts = cuts_in_time(keys, request);
  if (!first) return cutting_at(cuts, own);
  // A later repeat of a training edge would bring its weight and its features from the future.
  return [of_pair = cutting_at(cuts, first), of_row = cutting_at(cuts, own)](const Edge& edge) {
    return of_pair(edge) == kTrain && of_row(edge) != kTrain ? std::nullopt : of_pair(edge);
  };
}

}  // namespace graft
