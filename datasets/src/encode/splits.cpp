#include "datasets/src/encode/splits.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/src/util/hash.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/encode/label_texts.hpp"

namespace graft {
namespace {

constexpr double kDrawnValidationShare = 0.05;

using SplitSizes = std::array<std::int64_t, kSplits.size()>;

std::span<const float> labels_of(const Dataset& dataset, Index vertex) {
  return std::span(dataset.labels).subspan(vertex * dataset.info.label_width(), dataset.info.label_width());
}

std::int64_t count_known(std::span<const float> labels) {
  return std::ranges::count_if(labels, [](float value) { return !std::isnan(value); });
}

bool has_share(const SplitOptions& options, Split split) {
  return std::array{1.0, options.val, 1 - options.train - options.val}[split] > 1e-9;
}

/// The labelled vertices, in an order that the seed decides.
std::vector<Index> shuffle_labelled(const Dataset& dataset, std::int64_t seed) {
  std::vector<std::pair<std::uint64_t, Index>> lots;
  for (Index vertex = 0; vertex < dataset.label_rows(); ++vertex) {
    if (count_known(labels_of(dataset, vertex)) > 0) lots.emplace_back(mix(mix(0, seed), vertex), vertex);
  }
  std::ranges::sort(lots);
  std::vector<Index> order(lots.size());
  std::ranges::transform(lots, order.begin(), &std::pair<std::uint64_t, Index>::second);
  return order;
}

SplitSizes share_out(std::int64_t count, const SplitOptions& options) {
  const auto total = static_cast<double>(count);
  const std::int64_t train =
      std::min<std::int64_t>(count, std::max<std::int64_t>(1, std::llround(options.train * total)));
  const std::int64_t val =
      std::clamp<std::int64_t>(std::llround((options.train + options.val) * total), train, count) - train;
  return {train, val, count - train - val};
}

void deal(std::span<const Index> vertices, const SplitSizes& sizes, std::vector<SplitBits>& splits) {
  for (const Split split : kSplits) {
    for (const Index vertex : vertices.first(sizes[split])) splits[vertex] = bit_of(split);
    vertices = vertices.subspan(sizes[split]);
  }
}

/// Groups the vertices, in their order: by class, by their rarest label, or by the tenth that their first target is in.
std::map<std::int64_t, std::vector<Index>> find_strata(const Dataset& dataset, std::span<const Index> vertices) {
  constexpr std::int64_t kQuantiles = 10;
  const LabelKind task = dataset.info.schema.task;
  std::vector<std::int64_t> positives(dataset.info.label_width());
  std::vector<float> targets;
  for (const Index vertex : vertices) {
    const std::span<const float> labels = labels_of(dataset, vertex);
    for (std::size_t output = 0; output < labels.size(); ++output) positives[output] += labels[output] == 1 ? 1 : 0;
    if (task == LabelKind::regression && !std::isnan(labels.front())) targets.push_back(labels.front());
  }
  std::ranges::sort(targets);
  const std::int64_t bins = std::clamp<std::int64_t>(std::ssize(targets) / kQuantiles, 1, kQuantiles);

  const auto stratum_of = [&](std::span<const float> labels) -> std::int64_t {
    if (task == LabelKind::multiclass) return static_cast<std::int64_t>(labels.front());
    if (task == LabelKind::regression) {
      if (std::isnan(labels.front())) return -1;
      return (std::ranges::lower_bound(targets, labels.front()) - targets.begin()) * bins / std::ssize(targets);
    }
    std::int64_t rarest = -1;
    for (std::int64_t output = 0; output < std::ssize(labels); ++output) {
      if (labels[output] == 1 && (rarest < 0 || positives[output] < positives[rarest])) rarest = output;
    }
    return rarest;
  };

  std::map<std::int64_t, std::vector<Index>> strata;
  for (const Index vertex : vertices) strata[stratum_of(labels_of(dataset, vertex))].push_back(vertex);
  return strata;
}

void count_classes(std::span<const float> labels, Split split, DatasetInfo& info) {
  if (info.schema.task == LabelKind::multiclass) {
    ++info.class_sizes[split][static_cast<Index>(labels.front())];
    return;
  }
  for (std::size_t output = 0; output < labels.size(); ++output) {
    info.class_sizes[split][output] += labels[output] == 1 ? 1 : 0;
    info.class_labelled[split][output] += std::isnan(labels[output]) ? 0 : 1;
  }
}

/// A number in [0, 1) that depends on the seed and the vertex's id alone.
double lot_of(const Dataset& dataset, Index vertex, std::int64_t seed) {
  return std::ldexp(static_cast<double>(hash_of(dataset.name_of_label(vertex, true), mix(0, seed)) >> 11U), -53);
}

/// Gives an empty split one vertex of the largest.
SplitSizes with_none_empty(SplitSizes sizes, const SplitOptions& options) {
  for (const Split split : kSplits) {
    std::int64_t& largest = *std::ranges::max_element(sizes);
    if (sizes[split] > 0 || !has_share(options, split) || largest < (split == kTrain ? 1 : 2)) continue;
    --largest;
    ++sizes[split];
  }
  return sizes;
}

/// Moves as few of a group's vertices as it takes to have some in each split: those whose lots come nearest.
void spread(std::vector<Index> vertices, const Dataset& dataset, const SplitOptions& options,
            std::vector<SplitBits>& splits) {
  SplitSizes sizes{};
  for (const Split split : kSplits)
    sizes[split] = std::ranges::count(vertices, bit_of(split), [&](Index vertex) { return splits[vertex]; });
  if (with_none_empty(sizes, options) == sizes) return;
  std::ranges::sort(vertices, {}, [&](Index vertex) { return lot_of(dataset, vertex, options.seed); });
  deal(vertices, with_none_empty(sizes, options), splits);
}

/// Rows that are known only by their position, or by numbers from 0, may be another graph's. They are taken for the
/// same if their labels agree more often than by chance, since otherwise training has told nothing of them.
bool is_same_graph(const Dataset& dataset, const SeenInTraining& seen) {
  constexpr double kLeastKappa = 0.2;
  const bool is_regression = dataset.info.schema.task == LabelKind::regression;
  if (!dataset.ids_are_positions && (!dataset.ids.empty() || is_regression)) return true;
  std::array<double, SeenInTraining::kLabelHashes> then{};
  std::array<double, SeenInTraining::kLabelHashes> now{};
  double matched = 0;
  double agreeing = 0;
  for (Index vertex = 0; vertex < dataset.label_rows(); ++vertex) {
    const auto sighting =
        count_known(labels_of(dataset, vertex)) > 0 ? seen.find(hash_of(dataset.name_of_label(vertex))) : std::nullopt;
    if (!sighting) continue;
    ++matched;
    ++then.at(sighting->label_hash);
    ++now.at(label_hash(dataset, vertex));
    agreeing += sighting->label_hash == label_hash(dataset, vertex) ? 1 : 0;
  }
  const double by_chance = std::inner_product(then.begin(), then.end(), now.begin(), 0.0) / std::max(1.0, matched);
  return agreeing - by_chance >= kLeastKappa * (matched - by_chance);
}

/// What would put all classes into a split.
std::string spreading_remedy(const Dataset& dataset, const SplitOptions& options, bool has_enough) {
  if (!dataset.split_is_drawn) return "move some vertices there";
  if (has_enough && options.method != SplitMethod::stratified && options.method != SplitMethod::stable)
    return "set dataset.split.method=stratified to give each split its share of each class";
  return "they have too few vertices, so label more, or merge them with other classes";
}

void warn_of_missing_classes(const Dataset& dataset, const SplitOptions& options) {
  const DatasetInfo& info = dataset.info;
  const auto wanted = std::ranges::count_if(kSplits, [&](Split split) { return has_share(options, split); });
  for (const Split split : kSplits) {
    if (info.split_sizes[split] == 0) continue;
    std::vector<std::string> missing;
    std::int64_t present = 0;
    bool has_enough = false;
    for (std::int64_t output = 0; output < info.schema.outputs; ++output) {
      std::int64_t size = 0;
      for (const std::vector<std::int64_t>& sizes : info.class_sizes) size += sizes[output];
      present += info.class_sizes[split][output] > 0 ? 1 : 0;
      if (size == 0 || info.class_sizes[split][output] > 0) continue;
      missing.push_back(info.schema.output_name(output));
      has_enough = has_enough || size >= wanted;
    }
    // Published splits, such as those by time, often lack a few classes where they are measured.
    if (missing.empty() || (!dataset.split_is_drawn && split != kTrain && present > 1)) continue;
    spdlog::warn("the {} split has no vertex of the classes {}, so {}; {}", name_of(split), quote_some(missing),
                 split == kTrain ? "the model cannot learn them" : "its figures say nothing of them",
                 spreading_remedy(dataset, options, has_enough));
  }
}

}  // namespace

std::vector<SplitBits> draw_split(const Dataset& dataset, const SplitOptions& options) {
  const std::vector<Index> labelled = shuffle_labelled(dataset, options.seed);
  std::vector<SplitBits> splits(dataset.label_rows());
  if (options.method == SplitMethod::shuffled) {
    deal(labelled, share_out(std::ssize(labelled), options), splits);
  } else if (options.method == SplitMethod::stratified) {
    for (const auto& [stratum, vertices] : find_strata(dataset, labelled))
      deal(vertices, with_none_empty(share_out(std::ssize(vertices), options), options), splits);
  } else {
    for (const Index vertex : labelled) {
      const double lot = lot_of(dataset, vertex, options.seed);
      splits[vertex] = bit_of(lot < options.train ? kTrain : (lot < options.train + options.val ? kValidation : kTest));
    }
  }
  if (options.method != SplitMethod::stable) return splits;
  if (dataset.info.schema.task != LabelKind::regression) {
    for (auto& [stratum, vertices] : find_strata(dataset, labelled))
      spread(std::move(vertices), dataset, options, splits);
  }
  spread(labelled, dataset, options, splits);
  return splits;
}

bool draw_validation(const SplitOptions& options, Dataset& dataset) {
  const auto is_in = [](Split split) { return [=](SplitBits bits) { return (bits & bit_of(split)) != 0; }; };
  if (options.val == 0 || std::ranges::any_of(dataset.splits, is_in(kValidation))) return false;
  const double share = options.val == SplitOptions().val ? kDrawnValidationShare : options.val;
  for (Index row = 0; row < dataset.label_rows(); ++row) {
    if (is_in(kTrain)(dataset.splits[row]) && lot_of(dataset, row, options.seed) < share)
      dataset.splits[row] = bit_of(kValidation);
  }
  return std::ranges::any_of(dataset.splits, is_in(kValidation));
}

void refuse_overlap(const Dataset& dataset, const Location& where) {
  for (const auto& [one, other] : {std::pair(kTrain, kValidation), {kTrain, kTest}, {kValidation, kTest}}) {
    const auto is_in_both = [both = bit_of(one) | bit_of(other)](SplitBits bits) { return (bits & both) == both; };
    const auto first = std::ranges::find_if(dataset.splits, is_in_both);
    if (first == dataset.splits.end()) continue;
    throw InputError(where,
                     fmt::format("the splits overlap: {0} vertices, such as {3}, are in both the {1} and the "
                                 "{2} split, which would flatter the {2} figures; put each in one",
                                 std::ranges::count_if(dataset.splits, is_in_both), name_of(one), name_of(other),
                                 quote(dataset.name_of_label(static_cast<Index>(first - dataset.splits.begin())))));
  }
}

std::int64_t keep_seen_out_of_test(const SeenInTraining& seen, bool may_return_to_split, Dataset& dataset) {
  const bool has_same_ids = is_same_graph(dataset, seen);
  const std::vector<std::uint64_t> unnamed =
      has_same_ids ? std::vector<std::uint64_t>() : hash_unnamed_vertices(dataset);
  if (!has_same_ids && unnamed.empty()) return 0;
  std::int64_t moved = 0;
  for (Index vertex = 0; vertex < dataset.label_rows(); ++vertex) {
    SplitBits& splits = dataset.splits[vertex];
    const auto sighting = splits > bit_of(kTrain) && count_known(labels_of(dataset, vertex)) > 0
                              ? seen.find(has_same_ids ? hash_of(dataset.name_of_label(vertex)) : unnamed[vertex])
                              : std::nullopt;
    if (!sighting || splits == bit_of(sighting->split)) continue;
    splits = may_return_to_split ? bit_of(sighting->split) : 0;
    ++moved;
  }
  return moved;
}

void refuse_unknown_overlap(const Dataset& dataset, const SplitOptions& options, const Location& where,
                            const std::string& remedy) {
  if (!dataset.split_is_drawn || options.method == SplitMethod::by_id) return;
  throw InputError(where,
                   "a split drawn here would not be the one of the training, and these weights are too old to tell "
                   "what they were trained on; " +
                       remedy);
}

std::int64_t count_splits(Dataset& dataset) {
  DatasetInfo& info = dataset.info;
  info.class_sizes = info.class_labelled = std::vector(kSplits.size(), std::vector<std::int64_t>(info.schema.outputs));
  info.split_sizes = info.split_labels = std::vector<std::int64_t>(kSplits.size());
  std::int64_t unlabelled = 0;
  for (Index vertex = 0; vertex < dataset.label_rows(); ++vertex) {
    SplitBits& splits = dataset.splits[vertex];
    const std::int64_t known = count_known(labels_of(dataset, vertex));
    if (known == 0 && std::exchange(splits, 0) != 0) ++unlabelled;
    for (const Split split : kSplits) {
      if ((splits & bit_of(split)) == 0) continue;
      ++info.split_sizes[split];
      info.split_labels[split] += known;
      count_classes(labels_of(dataset, vertex), split, info);
    }
  }

  for (const Split split : kSplits) {
    if (info.schema.task == LabelKind::multiclass)
      std::ranges::fill(info.class_labelled[split], info.split_sizes[split]);
  }
  return unlabelled;
}

void warn_of_splits(const Dataset& dataset, const DatasetOptions& options) {
  const DatasetInfo& info = dataset.info;
  const SplitOptions& asked = options.split;
  if (info.split_sizes[kTrain] == 0) return;

  for (const Split split : kSplits) {
    if (dataset.split_is_drawn && has_share(asked, split) && info.split_sizes[split] == 0)
      spdlog::warn(
          "the drawn {} split is empty; label more vertices, or change dataset.split.train and dataset.split.val",
          name_of(split));
  }

  if (info.schema.task == LabelKind::regression) return;

  if (info.schema.task == LabelKind::multiclass &&
      std::ranges::max(info.class_sizes[kTrain]) == info.split_sizes[kTrain]) {
    const bool may_have_minus_one = info.schema.output_names.empty() &&
                                    std::ranges::any_of(dataset.labels, [](float label) { return std::isnan(label); });
    spdlog::warn("all training vertices are in one class{}",
                 may_have_minus_one ? "; the label -1 means unlabelled, unless you set " + unlabelled_text(options, "")
                                    : ", so there is nothing to learn");
  }
  warn_of_missing_classes(dataset, asked);
}

}  // namespace graft
