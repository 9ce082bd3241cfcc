#include "datasets/src/encode/link_splits.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/src/util/hash.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/encode/link_negatives.hpp"
#include "datasets/src/encode/link_sides.hpp"

namespace graft {
namespace {

using PairLists = std::array<std::vector<Pair>, kSplits.size()>;

Pair pair_of(const Edge& edge) { return {edge.source, edge.target, edge.relation}; }
/// Its two ends, whatever its direction and its relation.
Pair unordered(Pair pair) { return {std::min(pair.source, pair.target), std::max(pair.source, pair.target)}; }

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
double cut_edges(const RawDataset& raw, const EdgeList& edges, const SplitOptions& options, const Dataset& dataset,
                 PairLists& positives) {
  std::vector<std::uint64_t> hashes;
  for (std::int64_t vertex = 0; raw.links.times.empty() && vertex < dataset.info.vertices; ++vertex)
    hashes.push_back(hash_of(dataset.id_of(vertex), options.seed));
  const auto key_of = [&](const Edge& edge) {
    if (hashes.empty()) return raw.links.times[edge.row];
    const auto [low, high] = std::minmax(hashes[edge.source], hashes[edge.target]);
    return std::ldexp(static_cast<double>(mix(low, high)), -64);
  };

  std::vector<std::pair<Pair, double>> keys;
  for_each_stored(edges, [&](const Edge& edge) {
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

  for_each_stored(edges, [&](const Edge& edge) {
    if (edge.source == edge.target) return;
    const double key = std::ranges::lower_bound(keys, unordered(pair_of(edge)), {}, [](const auto& entry) {
                         return entry.first;
                       })->second;
    const bool is_from_the_future = key < cuts.front() && key_of(edge) >= cuts.front();
    if (!is_from_the_future) positives.at(std::ranges::upper_bound(cuts, key) - cuts.begin()).push_back(pair_of(edge));
  });
  return cuts.front();
}

/// By relation.
std::vector<bool> choose_relations(const RawDataset& raw, const DatasetOptions& options) {
  const GraphTypes& types = raw.types;
  std::vector<bool> chosen(types.relation_count());
  if (options.link_relations.empty()) std::fill_n(chosen.begin(), types.forward_count(), true);
  for (const std::string& name : options.link_relations) {
    const auto found = std::ranges::find(types.relations, name, &Relation::name);
    if (found - types.relations.begin() >= std::min(count_of(types.relations), types.forward_count()))
      throw InputError(
          {raw.edges.name},
          fmt::format("dataset.link_relations has {}, and the graph's relations are {}; name some of those",
                      quote(name), types.relations.empty() ? "unnamed" : quote_some(names_among(types.relations))));
    chosen[found - types.relations.begin()] = true;
  }
  return chosen;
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

  const EdgeList predicted = filtered(
      raw.edges, [chosen = choose_relations(raw, request.options)](const Edge& edge) { return chosen[edge.relation]; });
  if (!given.splits.empty()) {
    for_each_stored(predicted, [&](const Edge& edge) {
      for (const Split split : kSplits) {
        if ((given.splits[edge.row] & bit_of(split)) != 0) positives.at(split).push_back(pair_of(edge));
      }
    });
  } else if (has_lists || request.required == Requires::features) {
    if (!given.positives[kTrain]) positives[kTrain] = pairs_of(predicted);
  } else {
    const double cut = cut_edges(raw, predicted, request.options.split, dataset, positives);
    dataset.split_is_drawn = given.times.empty();
    // A later repeat of a training edge would bring its weight and its features from the future.
    if (!given.times.empty())
      raw.edges = filtered(std::move(raw.edges),
                           [cut, times = std::move(given.times)](const Edge& edge) { return times[edge.row] < cut; });
  }
}

/// Sets the pairs of a graph with reverse edges, where sources and targets are of one kind: each is then also asked
/// for from its other end. Pairs that go with given negatives by their number stay as they are.
void ask_both_ways(const RawDataset& raw, Split split, Links& links) {
  std::vector<Pair>& positives = links.positives.at(split);
  std::vector<Pair>& negatives = links.negatives.at(split);
  const Index forward = links.are_typed ? raw.types.forward_count() : 0;
  const bool is_done = links.are_typed
                           ? !raw.types.has_reverses || negatives.size() > positives.size() ||
                                 std::ranges::any_of(positives, [&](Pair pair) { return pair.relation >= forward; })
                           : raw.links.positives.at(split) || raw.links.negatives.at(split);
  if (!raw.has_reverses || is_done) return;
  for (std::vector<Pair>* pairs : {&positives, &negatives}) {
    for (const Pair pair : std::vector(*pairs)) {
      const Sides& sides = links.domain.of(pair.relation);
      if (sides.sources.contains(pair.target) && sides.candidates.contains(pair.source))
        pairs->push_back({pair.target, pair.source, pair.relation + forward});
    }
  }
}

void refuse_overlaps(const RawDataset& raw, const Dataset& dataset) {
  const bool is_unordered = raw.has_reverses && !dataset.links.are_typed;
  std::vector<std::pair<Pair, Split>> all;
  for (const Split split : kSplits) {
    for (const Pair& pair : dataset.links.positives.at(split))
      all.emplace_back(is_unordered ? unordered(pair) : pair, split);
  }
  std::ranges::sort(all);
  const auto twice = std::ranges::adjacent_find(
      all, [](const auto& a, const auto& b) { return a.first == b.first && a.second != b.second; });
  if (twice == all.end()) return;
  const Split later = std::next(twice)->second;
  const std::optional<EdgeList>& list = raw.links.positives.at(later);
  throw InputError({list ? list->name : raw.edges.name},
                   fmt::format("the splits overlap: the edge {}{} is in both the {} and the {} split; keep it in one",
                               pair_text(dataset, twice->first), is_unordered ? ", or its reverse," : "",
                               name_of(twice->second), name_of(later)));
}

std::vector<Pair> sorted_together(const EdgeList& edges, std::span<const std::vector<Pair>> lists, bool are_typed) {
  std::vector<Pair> all;
  edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) all.push_back({edge.source, edge.target, are_typed ? edge.relation : 0});
  });
  for (const std::vector<Pair>& pairs : lists) all.insert(all.end(), pairs.begin(), pairs.end());
  sort_and_merge(all);
  all.shrink_to_fit();
  return all;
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

  // Given negatives may go with their positives by number, and a triple is another fact than its reverse.
  if (raw.links.negatives[kTrain] || links.are_typed) return;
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
  links.are_typed = raw.edges.is_typed;
  for (const auto* lists : {&raw.links.positives, &raw.links.negatives}) {
    for (const std::optional<EdgeList>& list : *lists) links.are_typed = links.are_typed && (!list || list->is_typed);
  }
  for (auto* lists : {&links.positives, &links.negatives}) {
    for (Pair& pair : *lists | std::views::join) pair.relation = links.are_typed ? pair.relation : 0;
  }

  links.domain = find_domain(dataset);
  for (const Split split : kSplits) {
    ask_both_ways(raw, split, links);
    if (!raw.links.negatives.at(split)) sort_and_merge(links.positives.at(split));
  }
  links.domain = find_domain(dataset);  // with the reverse relations
  refuse_overlaps(raw, dataset);
  hold_out(raw, dataset);

  links.trained_on = sorted_together(raw.edges, std::span(links.positives).first(1), links.are_typed);
  links.known = sorted_together(raw.edges, links.positives, links.are_typed);
  for (const Sides& sides : links.domain.sides) info.candidates.push_back(sides.candidates.size);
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
