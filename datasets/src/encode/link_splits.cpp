#include "datasets/src/encode/link_splits.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "core/src/util/hash.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/encode/link_negatives.hpp"

namespace graft {
namespace {

using PairLists = std::array<std::vector<Pair>, kSplits.size()>;

Pair pair_of(const Edge& edge) { return {edge.source, edge.target}; }
Pair reversed(Pair pair) { return {pair.target, pair.source}; }
Pair unordered(Pair pair) { return std::min(pair, reversed(pair)); }

void sort_and_merge(std::vector<Pair>& pairs) {
  std::ranges::sort(pairs);
  pairs.erase(std::ranges::unique(pairs).begin(), pairs.end());
}

/// Calls `visit` on each edge that the file lists.
void for_each_stored(const EdgeList& edges, const auto& visit) {
  edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) {
      if (!edge.is_added) visit(edge);
    }
  });
}

std::vector<Pair> pairs_of(const EdgeList& edges) {
  std::vector<Pair> pairs;
  for_each_stored(edges, [&](const Edge& edge) { pairs.push_back(pair_of(edge)); });
  return pairs;
}

std::string pair_text(const Dataset& dataset, Pair pair) {
  return fmt::format("from {} to {}", quote(dataset.id_of(pair.source)), quote(dataset.id_of(pair.target)));
}

/// Splits the edges by a key that an edge shares with its reverse and its repeats: the first time of any, or a hash.
/// Returns the key from which on they are held out.
double cut_edges(const RawDataset& raw, const SplitOptions& options, const Dataset& dataset, PairLists& positives) {
  std::vector<std::uint64_t> hashes;
  for (std::int64_t vertex = 0; raw.links.times.empty() && vertex < dataset.info.vertices; ++vertex)
    hashes.push_back(hash_of(dataset.id_of(vertex), options.seed));
  const auto key_of = [&](const Edge& edge) {
    if (hashes.empty()) return raw.links.times[edge.row];
    const auto [low, high] = std::minmax(hashes[edge.source], hashes[edge.target]);
    return std::ldexp(static_cast<double>(mix(low, high)), -64);
  };

  std::vector<std::pair<Pair, double>> keys;
  for_each_stored(raw.edges, [&](const Edge& edge) {
    if (edge.source != edge.target) keys.emplace_back(unordered(pair_of(edge)), key_of(edge));
  });
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys, {}, [](const auto& entry) { return entry.first; }).begin(), keys.end());

  std::vector<double> rising(keys.size());
  std::ranges::transform(keys, rising.begin(), [](const auto& entry) { return entry.second; });
  std::ranges::sort(rising);
  const auto key_after = [&](double share) -> double {
    if (options.method == SplitMethod::by_id && !hashes.empty()) return share;
    const auto count = static_cast<std::size_t>(std::llround(share * static_cast<double>(rising.size())));
    return count < rising.size() ? rising[count] : INFINITY;
  };
  const std::array cuts{key_after(options.train), key_after(options.train + options.val)};

  for_each_stored(raw.edges, [&](const Edge& edge) {
    if (edge.source == edge.target) return;
    const double key = std::ranges::lower_bound(keys, unordered(pair_of(edge)), {}, [](const auto& entry) {
                         return entry.first;
                       })->second;
    positives.at(std::ranges::upper_bound(cuts, key) - cuts.begin()).push_back(pair_of(edge));
  });
  return cuts.front();
}

/// From the edges, for the splits that have no list of their own.
void split_edges(RawDataset& raw, const ReadRequest& request, Dataset& dataset) {
  RawLinks& given = raw.links;
  PairLists& positives = dataset.links.positives;
  const bool has_lists = std::ranges::any_of(given.positives, [](const auto& list) { return list.has_value(); });
  if ((has_lists ? 1 : 0) + (given.splits.empty() ? 0 : 1) + (given.times.empty() ? 0 : 1) > 1)
    throw InputError({raw.edges.name},
                     "its split is given in two ways, out of files, a column of splits and dataset.columns.time; keep "
                     "one, with dataset.columns.split=none if need be");

  if (!given.splits.empty()) {
    for_each_stored(raw.edges, [&](const Edge& edge) {
      for (const Split split : kSplits) {
        if ((given.splits[edge.row] & bit_of(split)) != 0) positives.at(split).push_back(pair_of(edge));
      }
    });
  } else if (has_lists || request.required == Requires::features) {
    if (!given.positives[kTrain]) positives[kTrain] = pairs_of(raw.edges);
  } else {
    const double cut = cut_edges(raw, request.options.split, dataset, positives);
    dataset.split_is_drawn = given.times.empty();
    // A later repeat of a training edge would bring its weight and its features from the future.
    if (!given.times.empty())
      raw.edges = filtered(std::move(raw.edges),
                           [cut, times = std::move(given.times)](const Edge& edge) { return times[edge.row] < cut; });
  }
}

/// A graph has two sides if no vertex is both a source and a target. A vertex without a pair then counts as a source,
/// unless its id says otherwise.
void find_sides(Dataset& dataset) {
  constexpr std::uint8_t kSource = 1;
  constexpr std::uint8_t kTarget = 2;
  Links& links = dataset.links;
  std::vector<std::uint8_t> sides(dataset.info.vertices);
  for (const std::vector<Pair>& pairs : links.positives) {
    for (const Pair& pair : pairs) {
      sides[pair.source] |= kSource;
      sides[pair.target] |= kTarget;
    }
  }

  links.has_two_sides = std::ranges::count(sides, kSource | kTarget) == 0;
  for (Index vertex = 0; vertex < count_of(sides); ++vertex) {
    const bool is_target =
        sides[vertex] == kTarget || (!dataset.ids.empty() && dataset.ids[vertex].starts_with(kSidePrefixes[1]));
    if (!links.has_two_sides || !is_target) links.sources.push_back(vertex);
    if (!links.has_two_sides || is_target) links.candidates.push_back(vertex);
  }
}

void refuse_overlaps(const RawDataset& raw, const Dataset& dataset) {
  std::vector<std::pair<Pair, Split>> all;
  for (const Split split : kSplits) {
    for (const Pair& pair : dataset.links.positives.at(split))
      all.emplace_back(raw.has_reverses ? unordered(pair) : pair, split);
  }
  std::ranges::sort(all);
  const auto twice = std::ranges::adjacent_find(
      all, [](const auto& a, const auto& b) { return a.first == b.first && a.second != b.second; });
  if (twice == all.end()) return;
  const Split later = std::next(twice)->second;
  const std::optional<EdgeList>& list = raw.links.positives.at(later);
  throw InputError({list ? list->name : raw.edges.name},
                   fmt::format("the splits overlap: the edge {}{} is in both the {} and the {} split; keep it in one",
                               pair_text(dataset, twice->first), raw.has_reverses ? ", or its reverse," : "",
                               name_of(twice->second), name_of(later)));
}

Csr by_source(Index vertices, const EdgeList& edges, std::span<const std::vector<Pair>> lists) {
  Csr targets = build_csr(vertices, [&](const auto& emit) {
    edges.scan([&](std::span<Edge> slice) {
      for (const Edge& edge : slice) emit(edge.source, edge.target);
    });
    for (const std::vector<Pair>& pairs : lists) {
      for (const Pair& pair : pairs) emit(pair.source, pair.target);
    }
  });
  sort_and_merge(targets);
  return targets;
}

/// Takes the held-out pairs and their reverses out of the messages' edges, and those reverses out of the training.
void hold_out(RawDataset& raw, Dataset& dataset) {
  Links& links = dataset.links;
  const auto held = std::make_shared<std::vector<Pair>>();
  for (const Split split : {kValidation, kTest})
    std::ranges::transform(links.positives.at(split), std::back_inserter(*held), unordered);
  sort_and_merge(*held);
  const auto is_held = [held](Pair pair) { return std::ranges::binary_search(*held, unordered(pair)); };
  if (!held->empty())
    raw.edges = filtered(std::move(raw.edges), [is_held](const Edge& edge) { return !is_held(pair_of(edge)); });

  if (raw.links.negatives[kTrain]) return;  // they may go with their positives by number
  if (const auto dropped = std::erase_if(links.positives[kTrain], is_held); dropped > 0)
    spdlog::warn("{}: {} training edges are the reverses of held-out ones, and are left out", raw.edges.name, dropped);
}

}  // namespace

bool is_link_task(const RawDataset& raw, const ReadRequest& request) {
  return request.asks_for_links() || (!request.options.task && raw.labels.task == LabelKind::link);
}

void take_links(RawDataset& raw, const ReadRequest& request, Dataset& dataset) {
  Links& links = dataset.links;
  DatasetInfo& info = dataset.info;
  info.schema.task = LabelKind::link;
  dataset.splits.resize(info.vertices);
  for (const Split split : kSplits) {
    if (const auto& list = raw.links.positives.at(split)) links.positives.at(split) = pairs_of(*list);
    if (const auto& list = raw.links.negatives.at(split)) links.negatives.at(split) = pairs_of(*list);
  }
  split_edges(raw, request, dataset);
  find_sides(dataset);

  for (const Split split : kSplits) {
    std::vector<Pair>& pairs = links.positives.at(split);
    if (raw.links.negatives.at(split)) continue;
    const bool goes_both_ways = raw.has_reverses && !links.has_two_sides && !raw.links.positives.at(split);
    for (std::size_t at = goes_both_ways ? pairs.size() : 0; at-- > 0;) pairs.push_back(reversed(pairs[at]));
    sort_and_merge(pairs);
  }
  refuse_overlaps(raw, dataset);
  hold_out(raw, dataset);

  const auto vertices = static_cast<Index>(info.vertices);
  links.trained_on = by_source(vertices, raw.edges, std::span(links.positives).first(1));
  links.known = by_source(vertices, raw.edges, links.positives);
  info.candidates = std::ssize(links.candidates);
  info.negatives.resize(kSplits.size());
  for (const Split split : kSplits) info.split_sizes[split] = std::ssize(links.positives.at(split));
  if (request.required == Requires::features) return;

  if (request.required == Requires::labels && !request.only_evaluates && links.positives[kTrain].empty())
    throw InputError({raw.edges.name},
                     "no edge between two vertices is left to train on; give more edges, or raise dataset.split.train");
  settle_negatives(raw.links, request, dataset);
  const std::uint64_t trained = request.trained.training.split_hash;
  if (request.only_evaluates && dataset.split_is_drawn && trained != 0 && trained != split_hash(dataset))
    spdlog::warn(
        "{}: the split drawn here is not the one of the training, so the weights may have seen its held-out edges; "
        "dataset.test_edges can name unseen ones",
        raw.edges.name);
}

}  // namespace graft
