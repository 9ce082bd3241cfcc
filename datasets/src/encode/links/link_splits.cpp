#include "datasets/src/encode/links/link_splits.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/src/util/hash.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/encode/links/link_cuts.hpp"
#include "datasets/src/encode/links/link_negatives.hpp"
#include "datasets/src/encode/links/link_sides.hpp"
#include "datasets/src/encode/splits.hpp"
#include "datasets/src/encode/subjects/dating.hpp"

namespace graft {
namespace {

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

/// By relation.
std::vector<bool> choose_relations(const JoinedTables& tables, const DatasetOptions& options) {
  const GraphTypes& types = tables.types;
  std::vector<bool> chosen(types.relation_count());
  if (options.link_relations.empty()) std::fill_n(chosen.begin(), types.forward_count(), true);
  for (const std::string& name : options.link_relations) {
    const auto found = std::ranges::find(types.relations, name, &Relation::name);
    if (found - types.relations.begin() >= std::min(count_of(types.relations), types.forward_count()))
      throw InputError(
          {tables.edges.name},
          fmt::format("dataset.link_relations has {}, and the graph's relations are {}; name some of those",
                      quote(name), types.relations.empty() ? "unnamed" : quote_some(names_among(types.relations))));
    chosen[found - types.relations.begin()] = true;
  }
  return chosen;
}

/// Empty if the edges are not dated. Otherwise only the rows that come before all held-out ones go on to carry
/// messages.
EdgeSplitter split_dated_edges(JoinedTables& tables, const EdgeList& predicted, const ReadRequest& request,
                               Dataset& dataset) {
  const RawLinks& given = tables.links;
  EdgeSplitter split_of = given.times.empty() ? nullptr : split_by_time(predicted, given.times, request);
  if (!split_of && given.has_named_times)
    throw InputError({tables.edges.name},
                     "the edges to predict do not have two different times, so they cannot be split by time; give them "
                     "times, or name no column of times");
  if (!split_of) return {};
  for (const Choice& choice : given.found_times) request.log->choose(choice);
  dataset.links.are_split_by_time = true;
  tables.edges = filtered(std::move(tables.edges), [split_of](const Edge& edge) { return split_of(edge) == kTrain; });
  if (request.options.split.isolate) return split_of;
  double last = kUndated;
  for_each_stored(tables.edges, [&](const Edge& edge) { last = std::max(last, tables.time_of(edge)); });
  dataset.end_of_fitting = last;
  return split_of;
}

/// Gives the splits that have no list of their own their positives from the edges, and the rows that are labelled as
/// no link as their negatives.
void split_edges(JoinedTables& tables, const ReadRequest& request, Dataset& dataset) {
  RawLinks& given = tables.links;
  const bool has_lists = std::ranges::any_of(given.positives, [](const auto& list) { return list.has_value(); });
  if (!given.has_named_times && !given.were_split_by_time && (has_lists || !given.splits.empty())) given.times.clear();
  if ((has_lists ? 1 : 0) + (given.splits.empty() ? 0 : 1) + (given.times.empty() || given.were_split_by_time ? 0 : 1) >
      1)
    throw InputError({tables.edges.name},
                     "its split is given in two ways, out of files, a column of splits and dataset.columns.time; keep "
                     "one, with dataset.columns.split=none if need be");
  if (given.positives[kTrain]) return;

  const auto is_predicted = [chosen = choose_relations(tables, request.options)](const Edge& edge) {
    return chosen[edge.relation];
  };
  const EdgeList predicted = filtered(tables.edges, is_predicted);
  std::function<bool(const Edge&, Split)> is_in = [](const Edge&, Split split) { return split == kTrain; };
  if (!given.splits.empty()) {
    const auto splits = std::make_shared<const std::vector<SplitBits>>(given.splits);
    is_in = [splits](const Edge& edge, Split split) { return ((*splits)[edge.row] & bit_of(split)) != 0; };
    tables.edges =
        filtered(std::move(tables.edges), [splits](const Edge& edge) { return (*splits)[edge.row] <= bit_of(kTrain); });
  } else if (!has_lists && request.required != Requires::features) {
    request.log->use({"split.train", "split.val"});
    EdgeSplitter split_of = split_dated_edges(tables, predicted, request, dataset);
    dataset.split_is_drawn = !split_of;
    if (!split_of) split_of = split_at_random(predicted, request.options.split, dataset);
    is_in = [split_of](const Edge& edge, Split split) { return edge.source != edge.target && split_of(edge) == split; };
  }

  for_each_stored(predicted, [&](const Edge& edge) {
    const auto* const split = std::ranges::find_if(kSplits, [&](Split one) { return is_in(edge, one); });
    if (split != kSplits.end()) dataset.links.positives.at(*split).push_back(pair_of(edge));
  });
  for (const Split split : kSplits) {
    if (!given.non_edges || given.negatives.at(split)) continue;
    EdgeList own =
        filtered(*given.non_edges, [=](const Edge& edge) { return is_predicted(edge) && is_in(edge, split); });
    dataset.links.negatives.at(split) = pairs_of(own);
    if (!dataset.links.negatives.at(split).empty()) given.negatives.at(split) = std::move(own);
  }
}

/// Sets the pairs of a graph with reverse edges, where sources and targets are of one kind: each is then also asked
/// for from its other end. Pairs that go with given negatives by their number stay as they are.
void ask_both_ways(const JoinedTables& tables, Split split, Links& links) {
  std::vector<Pair>& positives = links.positives.at(split);
  std::vector<Pair>& negatives = links.negatives.at(split);
  const Index forward = links.are_typed ? tables.types.forward_count() : 0;
  const bool is_done = links.are_typed
                           ? !tables.types.has_reverses || negatives.size() > positives.size() ||
                                 std::ranges::any_of(positives, [&](Pair pair) { return pair.relation >= forward; })
                           : tables.links.positives.at(split) || tables.links.negatives.at(split);
  if (!tables.origin.is_undirected || is_done) return;
  for (std::vector<Pair>* pairs : {&positives, &negatives}) {
    for (const Pair pair : std::vector(*pairs)) {
      const AllowedEnds& sides = links.domain.of(pair.relation);
      if (sides.sources.contains(pair.target) && sides.candidates.contains(pair.source))
        pairs->push_back({pair.target, pair.source, pair.relation + forward});
    }
  }
}

void refuse_overlaps(const JoinedTables& tables, const Dataset& dataset) {
  const bool is_unordered = tables.origin.is_undirected && !dataset.links.are_typed;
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
  const std::optional<EdgeList>& list = tables.links.positives.at(later);
  throw InputError({list ? list->name : tables.edges.name},
                   fmt::format("the splits overlap: the edge {}{} is in both the {} and the {} split; keep it in one",
                               pair_text(dataset, twice->first), is_unordered ? ", or its reverse," : "",
                               name_of(twice->second), name_of(later)));
}

/// Reverses that only carry messages are no links.
std::vector<Pair> sorted_together(const JoinedTables& tables, std::span<const std::vector<Pair>> lists,
                                  bool are_typed) {
  std::vector<Pair> all;
  tables.edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) {
      if (!edge.is_added || !tables.sends_both_ways)
        all.push_back({edge.source, edge.target, are_typed ? edge.relation : 0});
    }
  });
  for (const std::vector<Pair>& pairs : lists) all.insert(all.end(), pairs.begin(), pairs.end());
  sort_and_merge(all);
  all.shrink_to_fit();
  return all;
}

/// The edges that carry messages even between the ends of a held-out pair. Those are the earlier rows under a split by
/// time, and the training triples of a split that is given, since a triple is another fact than its reverse.
std::function<bool(const Edge&)> exempt_edges(const JoinedTables& tables, const Dataset& dataset) {
  const Links& links = dataset.links;
  if (tables.links.were_split_by_time) return [](const Edge&) { return true; };
  if (links.are_split_by_time)
    return [times = std::make_shared<const std::vector<double>>(tables.links.times)](const Edge& edge) {
      return (*times)[edge.row] != kUndated;
    };
  if (!links.are_typed || dataset.split_is_drawn) return {};

  // Among linked tables, a relation of which nothing is held out may be another's reverse under a name of its own.
  std::vector<bool> is_split(tables.types.relation_count(), !tables.types.have_own_columns);
  for (const Pair& pair : std::span(links.positives).subspan(1) | std::views::join) is_split[pair.relation] = true;
  const auto triples = std::make_shared<std::vector<Pair>>();
  std::ranges::copy_if(links.positives[kTrain], std::back_inserter(*triples),
                       [&](Pair pair) { return is_split[pair.relation]; });
  sort_and_merge(*triples);
  return [triples, forward = tables.types.forward_count()](const Edge& edge) {
    return std::ranges::binary_search(
        *triples, edge.relation < forward ? pair_of(edge) : Pair{edge.target, edge.source, edge.relation - forward});
  };
}

std::vector<Pair> held_out_ends(const Links& links) {
  std::vector<Pair> ends;
  for (const Split split : {kValidation, kTest})
    std::ranges::transform(links.positives.at(split), std::back_inserter(ends), unordered);
  sort_and_merge(ends);
  return ends;
}

/// Takes the held-out pairs and their reverses out of the messages' edges, and those reverses out of the training.
void hold_out(JoinedTables& tables, bool isolates, Dataset& dataset) {
  Links& links = dataset.links;
  const auto held = std::make_shared<const std::vector<Pair>>(held_out_ends(links));
  const auto is_held = [held](Pair pair) { return std::ranges::binary_search(*held, unordered(pair)); };
  if (!held->empty())
    tables.edges =
        filtered(std::move(tables.edges),
                 [is_held, is_exempt = isolates ? nullptr : exempt_edges(tables, dataset)](const Edge& edge) {
                   return !is_held(pair_of(edge)) || (is_exempt && is_exempt(edge));
                 });

  // Given negatives may go with their positives by number.
  if (tables.links.negatives[kTrain] || links.are_typed || links.are_split_by_time) return;
  if (const auto dropped = std::erase_if(links.positives[kTrain], is_held); dropped > 0)
    spdlog::warn("{}: {} training edges are the reverses of held-out ones, and are left out", tables.edges.name,
                 dropped);
}

/// Takes the pairs that the weights were trained on out of the held-out splits, and those that they were validated on
/// out of the test split, with any negatives of their own. In a drawn split, each goes back to where it was.
void keep_seen_pairs_out_of_test(const JoinedTables& tables, const ReadRequest& request, Dataset& dataset) {
  const std::uint64_t trained = request.trained.training.split_hash;
  if (trained == 0 || trained == split_hash(dataset) || request.required == Requires::features) return;
  if (!request.seen)
    return refuse_unknown_overlap(dataset, request.options.split, {tables.edges.name},
                                  "name unseen edges with dataset.test_edges");
  Links& links = dataset.links;
  const PairHasher hash(dataset);
  std::int64_t moved = 0;
  for (const Split split : {kValidation, kTest}) {
    const std::vector<Pair> positives = std::exchange(links.positives.at(split), {});
    std::vector<Pair>& negatives = links.negatives.at(split);
    const std::size_t each =
        !positives.empty() && negatives.size() % positives.size() == 0 ? negatives.size() / positives.size() : 0;
    const std::vector<Pair> own_negatives = each > 1 ? std::exchange(negatives, {}) : std::vector<Pair>();
    for (std::size_t at = 0; at < positives.size(); ++at) {
      const Split seen_in = request.seen->find(hash(positives[at])).value_or(SeenInTraining::Sighting{split}).split;
      moved += seen_in == split ? 0 : 1;
      if (seen_in == split || dataset.split_is_drawn) links.positives.at(seen_in).push_back(positives[at]);
      if (seen_in == split && each > 1)
        std::ranges::copy(std::span(own_negatives).subspan(at * each, each), std::back_inserter(negatives));
    }
  }
  if (moved > 0)
    request.log->choose(
        {"model.init_from", "", fmt::format("{} pairs that these weights have seen are not held out", moved)});
}

/// A held-out pair is easier if a training edge joins its ends, as its inverse or its earlier repeat, and harder if
/// its source has no training edge.
std::vector<std::uint8_t> find_subsets(const Dataset& dataset) {
  const Links& links = dataset.links;
  const std::vector<Pair> ends = held_out_ends(links);
  const auto place_of = [&](Pair pair) { return std::ranges::lower_bound(ends, unordered(pair)) - ends.begin(); };
  std::vector<bool> is_linked(ends.size());
  std::vector<bool> is_known(dataset.info.vertices);
  for (const Pair& pair : links.trained_on) {
    is_known[pair.source] = is_known[pair.target] = true;
    const bool may_be_held_out = links.are_typed || links.are_split_by_time;
    if (const auto place = may_be_held_out ? place_of(pair) : std::ssize(ends);
        place < std::ssize(ends) && ends[place] == unordered(pair))
      is_linked[place] = true;
  }
  auto held_out = std::span(links.positives).subspan(1) | std::views::join;
  const bool some_are_linked = std::ranges::count(is_linked, true) > 0;
  const bool some_are_new = std::ranges::any_of(held_out, [&](Pair pair) { return !is_known[pair.source]; });
  std::vector<std::uint8_t> subsets;
  if (!some_are_linked && !some_are_new) return subsets;
  for (const Pair& pair : held_out) {
    const auto bit = [](bool holds, PairSubset subset) { return holds ? 1U << static_cast<unsigned>(subset) : 0U; };
    subsets.push_back(bit(some_are_linked && !is_linked[place_of(pair)], PairSubset::unlinked_pairs) |
                      bit(some_are_new, is_known[pair.source] ? PairSubset::known_sources : PairSubset::new_sources));
  }
  return subsets;
}

double count_pairs_to_rank(const Links& links) {
  std::vector<Pair> questions;
  for (const Pair& pair : std::span(links.positives).subspan(1) | std::views::join)
    questions.push_back({pair.source, 0, pair.relation});
  sort_and_merge(questions);
  double pairs = 0;
  for (const Pair& question : questions) pairs += links.domain.of(question.relation).candidates.size;
  return pairs;
}

/// Whether a training pair lacks a reverse that its relation's sides would allow.
bool are_directed(const JoinedTables& tables, const Links& links) {
  return !tables.origin.is_undirected && std::ranges::any_of(links.positives[kTrain], [&](Pair pair) {
    const AllowedEnds& sides = links.domain.of(pair.relation);
    return sides.sources.contains(pair.target) && sides.candidates.contains(pair.source) &&
           !std::ranges::binary_search(links.known, Pair{pair.target, pair.source, pair.relation});
  });
}

}  // namespace

bool is_link_task(const JoinedTables& tables, const ReadRequest& request) {
  return request.asks_for_links() || (!request.options.task && tables.labels.task == LabelKind::link);
}

void take_links(JoinedTables& tables, const ReadRequest& request, Dataset& dataset) {
  Links& links = dataset.links;
  DatasetInfo& info = dataset.info;
  info.schema.task = LabelKind::link;
  dataset.splits.resize(info.vertices);
  for (const Split split : kSplits) {
    if (const auto& list = tables.links.positives.at(split)) links.positives.at(split) = pairs_of(*list);
    if (const auto& list = tables.links.negatives.at(split)) links.negatives.at(split) = pairs_of(*list);
  }
  request.log->use({"link_relations", "split.seed", "split.method", "split.pick", "split.isolate"});
  if (tables.labels.width > 0 || !tables.splits.empty())
    spdlog::info("{}: the vertices' labels and splits are not used, since the task is link", tables.labels.origin);
  links.are_split_by_time = tables.links.were_split_by_time;
  date_links_by_their_ends(tables, dataset);
  split_edges(tables, request, dataset);
  info.links_follow_time =
      links.are_split_by_time && !tables.links.times.empty() && !request.options.split.isolate && !request.runs_weights;
  links.are_typed = tables.edges.is_typed;
  for (const auto* lists : {&tables.links.positives, &tables.links.negatives}) {
    for (const std::optional<EdgeList>& list : *lists) links.are_typed = links.are_typed && (!list || list->is_typed);
  }
  for (auto* lists : {&links.positives, &links.negatives}) {
    for (Pair& pair : *lists | std::views::join) pair.relation = links.are_typed ? pair.relation : 0;
  }

  links.domain = find_domain(dataset, tables, request);
  for (const Split split : kSplits) ask_both_ways(tables, split, links);
  const auto merge_repeats = [&] {
    for (const Split split : kSplits) {
      std::vector<Pair>& positives = links.positives.at(split);
      const bool is_merged = std::ranges::adjacent_find(positives, std::greater_equal()) == positives.end();
      if (!tables.links.negatives.at(split) && !is_merged) sort_and_merge(positives);
    }
  };
  merge_repeats();
  links.domain = find_domain(dataset, tables, request);  // with the reverse relations
  if (!links.are_split_by_time) refuse_overlaps(tables, dataset);
  keep_seen_pairs_out_of_test(tables, request, dataset);
  merge_repeats();
  hold_out(tables, request.options.split.isolate, dataset);
  links.trained_on = sorted_together(tables, std::span(links.positives).first(1), links.are_typed);
  links.known = sorted_together(tables, links.positives, links.are_typed);
  links.are_directed = are_directed(tables, links);
  links.subsets = find_subsets(dataset);
  info.pairs_to_rank = count_pairs_to_rank(links);

  for (const AllowedEnds& sides : links.domain.allowed_ends) info.candidates.push_back(sides.candidates.size);
  info.negatives.resize(kSplits.size());
  for (const Split split : kSplits) info.split_sizes[split] = std::ssize(links.positives.at(split));
  if (request.required == Requires::features) return;

  if (request.required == Requires::labels && !request.only_evaluates && links.positives[kTrain].empty())
    throw InputError({tables.edges.name},
                     "no edge between two vertices is left to train on; give more edges, or raise dataset.split.train");
  settle_negatives(tables.links, request, dataset);
}

}  // namespace graft
