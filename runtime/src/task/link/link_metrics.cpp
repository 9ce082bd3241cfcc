#include "runtime/src/task/link/link_metrics.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include <graft/core/error.hpp>

#include "runtime/src/task/ranking.hpp"

namespace graft {
namespace {

bool is_of_lists(Metric metric) { return metric.kind == Metric::recall_at || metric.kind == Metric::ndcg_at; }

std::vector<float> rising(std::span<const float> scores) {
  std::vector<float> sorted(scores.begin(), scores.end());
  std::erase_if(sorted, [](float score) { return std::isnan(score); });
  std::ranges::sort(sorted);
  return sorted;
}

Placing place_among(float score, std::span<const float> sorted) {
  const TieRange range(score);
  const auto end_of_ties = std::ranges::upper_bound(sorted, range.high);
  return {score, static_cast<double>(sorted.end() - end_of_ties),
          static_cast<double>(end_of_ties - std::ranges::lower_bound(sorted, range.low))};
}

double softplus(double value) { return std::max(value, 0.0) + std::log1p(std::exp(-std::abs(value))); }

/// What the places from `first` up to `end`, counted from 0, add to a metric of lists.
double gain_of_places(Metric metric, std::int64_t first, std::int64_t end) {
  double gain = 0;
  for (std::int64_t place = first; place < std::min(end, metric.cutoff); ++place)
    gain += metric.kind == Metric::ndcg_at ? 1 / std::log2(static_cast<double>(place) + 2) : 1;
  return gain;
}

/// Scores a pair by its target's number of training edges under its relation.
class Popularity {
 public:
  explicit Popularity(const Links& links) : links_(&links) {
    for (const Pair& pair : links.trained_on) ++counts_[key_of(pair)];
  }

  float of(Pair pair) const {
    const auto found = counts_.find(key_of(pair));
    return found == counts_.end() ? 0 : found->second;
  }
  std::vector<float> of(std::span<const Pair> pairs) const {
    std::vector<float> scores(pairs.size());
    std::ranges::transform(pairs, scores.begin(), [&](Pair pair) { return of(pair); });
    return scores;
  }

  /// Among the candidates that each one's source has no edge to.
  std::vector<Placing> place(std::span<const HeldOutPair> held_out) const {
    std::vector<float> of_all;
    std::vector<float> left_out;
    std::vector<Placing> placings;
    for (Pair last{.relation = -1}; const HeldOutPair& held : held_out) {
      if (held.pair.relation != last.relation) of_all = of_candidates(held.pair.relation);
      if (held.pair.question() != last.question()) left_out = of_known(held.pair);
      last = held.pair;
      const Placing among_all = place_among(of(held.pair), of_all);
      const Placing among_known = place_among(among_all.score, left_out);
      placings.push_back({among_all.score, among_all.above - among_known.above, among_all.tied - among_known.tied});
    }
    return placings;
  }

 private:
  static std::int64_t key_of(Pair pair) { return (std::int64_t{pair.relation} * kMaxVertices) + pair.target; }

  std::vector<float> of_candidates(Index relation) const {
    const VertexSet& candidates = links_->domain.of(relation).candidates;
    std::vector<float> scores(candidates.size);
    for (Index place = 0; place < candidates.size; ++place) scores[place] = of({0, candidates[place], relation});
    return rising(scores);
  }
  std::vector<float> of_known(Pair pair) const {
    const std::span<const Pair> edges = with_question_of(pair, links_->known);
    std::vector<Pair> known(edges.begin(), edges.end());
    if (const Pair loop{pair.source, pair.source, pair.relation}; !std::ranges::binary_search(edges, loop))
      known.push_back(loop);
    std::erase_if(known, [&](Pair edge) { return !links_->domain.of(edge.relation).candidates.contains(edge.target); });
    return rising(of(known));
  }

  const Links* links_;
  std::unordered_map<std::int64_t, float> counts_;
};

}  // namespace

LinkMetrics::LinkMetrics(const std::vector<Metric>& names, const DatasetInfo& info) : info_(&info) {
  for (const Metric name : names) {
    if (!name.ranks_targets() && name != Metric::roc_auc && name != Metric::average_precision && name != Metric::loss)
      throw InputError(
          fmt::format("train.metrics has {}; for links, there are roc_auc, average_precision, mrr, hits@K, recall@K, "
                      "ndcg@K and loss",
                      name_of(name)));
    if (std::ranges::count(names_, name) == 0) names_.push_back(name);
  }
  if (names_.empty()) names_ = {Metric::roc_auc, Metric::average_precision};
}

bool LinkMetrics::ranks_candidates() const {
  const auto draws = [&](Split split) {
    return info_->split_sizes[split] > 0 && !info_->negatives[split].are_ranked_against;
  };
  return std::ranges::any_of(names_, [&](Metric name) {
    return is_of_lists(name) || (name.ranks_targets() && (draws(kValidation) || draws(kTest)));
  });
}

void LinkMetrics::add_term(std::size_t metric, double value, MetricCounts& counts) const {
  counts.sums.resize(names_.size());
  counts.terms.resize(names_.size());
  counts.sums[metric] += value;
  ++counts.terms[metric];
}

void LinkMetrics::add_rank(const Placing& placing, Split split, MetricCounts& counts) const {
  const double rank = 1 + placing.above + (placing.tied / 2);
  const double rank_for_hits = info_->negatives[split].are_ranked_against ? rank + (placing.tied / 2) : rank;
  for (std::size_t at = 0; at < names_.size(); ++at) {
    if (names_[at].kind == Metric::mrr) add_term(at, 1 / rank, counts);
    if (names_[at].kind == Metric::hits_at)
      add_term(at, rank_for_hits <= static_cast<double>(names_[at].cutoff) ? 1 : 0, counts);
  }
}

void LinkMetrics::add_list(std::span<const Placing> placings, MetricCounts& counts) const {
  for (std::size_t at = 0; at < names_.size() && !placings.empty(); ++at) {
    const Metric name = names_[at];
    if (!is_of_lists(name)) continue;
    double gain = 0;
    for (const Placing& placing : placings) {  // it is equally likely to be in each of the tied places
      const std::int64_t first = std::llround(placing.above);
      gain += gain_of_places(name, first, first + 1 + std::llround(placing.tied)) / (1 + placing.tied);
    }
    const std::int64_t count = std::ssize(placings);
    add_term(at, gain / (name.kind == Metric::ndcg_at ? gain_of_places(name, 0, count) : static_cast<double>(count)),
             counts);
  }
}

MetricCounts LinkMetrics::count_pairs(Split split, std::span<const float> positives,
                                      std::span<const float> negatives) const {
  const NegativesInfo& kind = info_->negatives[split];
  MetricCounts counts{.rows = static_cast<double>(positives.size() + negatives.size())};
  for (const auto& [scores, truth] : {std::pair(positives, 1.0F), std::pair(negatives, 0.0F)}) {
    counts.scores.insert(counts.scores.end(), scores.begin(), scores.end());
    counts.truths.insert(counts.truths.end(), scores.size(), truth);
    for (const float score : scores)
      counts.loss +=
          softplus(truth == 0 ? score : -score) / static_cast<double>(info_->split_sizes[split] + kind.count);
  }

  const std::int64_t each = kind.for_each_positive;
  for (std::size_t at = 0; each > 0 && at < positives.size(); ++at)
    add_rank(place_among(positives[at], rising(negatives.subspan(at * each, each))), split, counts);
  return counts;
}

void LinkMetrics::add_placings(std::span<const HeldOutPair> held_out, std::span<const Placing> placings,
                               std::vector<MetricCounts>& counts) const {
  for (std::size_t first = 0, end = 0; first < held_out.size(); first = end) {
    std::vector<float> scores;
    for (; end < held_out.size() && held_out[end].pair.question() == held_out[first].pair.question(); ++end)
      scores.push_back(placings[end].score);
    scores = rising(scores);

    std::array<std::vector<Placing>, kSplits.size()> lists;
    for (std::size_t at = first; at < end; ++at) {
      const Split split = held_out[at].split;
      const Placing& filtered = placings[at];
      if (!info_->negatives[split].are_ranked_against) add_rank(filtered, split, counts[split]);
      const Placing among_own = place_among(filtered.score, scores);
      lists.at(split).push_back(
          {filtered.score, filtered.above + among_own.above, filtered.tied + std::max(0.0, among_own.tied - 1)});
    }
    for (const Split split : kSplits) add_list(lists.at(split), counts[split]);
  }
}

void LinkMetrics::report(MetricCounts counts, Split split, std::vector<Figure>& figures) const {
  if (counts.rows == 0) return;
  const NegativesInfo& kind = info_->negatives[split];
  if (kind.are_ranked_against && kind.for_each_positive == 0 && std::ranges::any_of(names_, &Metric::ranks_targets)) {
    std::array<std::vector<float>, 2> by_truth;
    for (std::size_t at = 0; at < counts.scores.size(); ++at)
      by_truth.at(counts.truths[at] == 0 ? 0 : 1).push_back(counts.scores[at]);
    const std::vector<float> shared = rising(by_truth[0]);
    for (const float score : by_truth[1]) add_rank(place_among(score, shared), split, counts);
  }

  const Ranking ranking(counts, 0);
  for (std::size_t at = 0; at < names_.size(); ++at) {
    std::optional<double> value;
    if (names_[at] == Metric::loss) value = counts.loss;
    if (names_[at] == Metric::roc_auc) value = ranking.roc_auc();
    if (names_[at] == Metric::average_precision) value = ranking.average_precision();
    if (at < counts.terms.size() && counts.terms[at] > 0) value = counts.sums[at] / counts.terms[at];
    if (value) figures.push_back({figure_name(split, names_[at]), *value});
  }
}

Assessment LinkMetrics::assess(std::span<const MetricCounts> by_split) const {
  Assessment assessment{.positive_class = "link"};
  for (const Split split : {kValidation, kTest}) {
    if (by_split[split].rows == 0) continue;
    assessment.splits.push_back({.split = split,
                                 .size = info_->split_sizes[split],
                                 .precision_by_recall = Ranking(by_split[split], 0).precision_by_recall()});
    report(by_split[split], split, assessment.splits.back().figures);
    for (std::size_t subset = 0; subset < by_split[split].subsets.size(); ++subset) {
      const MetricCounts& counts = by_split[split].subsets[subset];
      SubsetFigures found{static_cast<PairSubset>(subset), std::ranges::count(counts.truths, 1)};
      report(counts, split, found.figures);
      std::erase_if(found.figures, [](const Figure& figure) { return figure.name.ends_with("loss"); });
      if (found.size > 0) assessment.splits.back().subsets.push_back(std::move(found));
    }
  }
  return assessment;
}

std::vector<Figure> LinkMetrics::of_popularity(const Dataset& dataset) const {
  const Links& links = dataset.links;
  const Popularity popularity(links);
  std::vector<MetricCounts> counts(kSplits.size());
  for (const Split split : {kValidation, kTest})
    counts[split] =
        count_pairs(split, popularity.of(links.positives.at(split)), popularity.of(links.negatives.at(split)));
  if (ranks_candidates()) {
    const std::vector<HeldOutPair> held_out = held_out_by_question(links);
    add_placings(held_out, popularity.place(held_out), counts);
  }

  std::vector<Figure> figures;
  for (const Split split : {kValidation, kTest}) report(std::move(counts[split]), split, figures);
  std::erase_if(figures, [](const Figure& figure) { return figure.name.ends_with("loss"); });
  return figures;
}

}  // namespace graft
