#include "datasets/src/encode/splits.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/src/util/hash.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/encode/label_texts.hpp"

namespace graft {
namespace {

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
  for (Index vertex = 0; vertex < dataset.info.vertices; ++vertex) {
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

void warn_of_overlap(const Dataset& dataset) {
  for (const auto& [one, other] : {std::pair(kTrain, kValidation), {kTrain, kTest}, {kValidation, kTest}}) {
    const int both = bit_of(one) | bit_of(other);
    const auto shared = std::ranges::count_if(dataset.splits, [&](SplitBits bits) { return (bits & both) == both; });
    if (shared == 0) continue;
    spdlog::warn("{0} vertices are in both the {1} and the {2} split, which flatters the {2} figures; put each in one",
                 shared, name_of(one), name_of(other));
  }
}

/// What would put all classes into a split.
std::string spreading_remedy(const Dataset& dataset, const SplitOptions& options, bool has_enough) {
  if (!dataset.split_is_drawn) return "move some vertices there";
  if (has_enough && options.method != SplitMethod::stratified)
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
  std::vector<SplitBits> splits(dataset.info.vertices);
  if (options.method == SplitMethod::shuffled) {
    deal(labelled, share_out(std::ssize(labelled), options), splits);
  } else if (options.method == SplitMethod::by_id) {
    for (const Index vertex : labelled) {
      const double lot =
          std::ldexp(static_cast<double>(hash_of(dataset.id_of(vertex), mix(0, options.seed)) >> 11U), -53);
      splits[vertex] = bit_of(lot < options.train ? kTrain : (lot < options.train + options.val ? kValidation : kTest));
    }
  } else {
    for (const auto& [stratum, vertices] : find_strata(dataset, labelled)) {
      SplitSizes sizes = share_out(std::ssize(vertices), options);
      for (const Split split : {kValidation, kTest}) {
        std::int64_t& largest = *std::ranges::max_element(sizes);
        if (sizes[split] > 0 || !has_share(options, split) || largest < 2) continue;
        --largest;
        ++sizes[split];
      }
      deal(vertices, sizes, splits);
    }
  }
  return splits;
}

std::int64_t count_splits(Dataset& dataset) {
  DatasetInfo& info = dataset.info;
  info.class_sizes = info.class_labelled = std::vector(kSplits.size(), std::vector<std::int64_t>(info.schema.outputs));
  std::int64_t unlabelled = 0;
  for (Index vertex = 0; vertex < info.vertices; ++vertex) {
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
  const bool is_inherited =
      std::ranges::any_of(options.inherited, [](const std::string& key) { return key.starts_with("dataset.split."); });
  if (!is_inherited && !dataset.split_is_drawn && asked != SplitOptions{.pick = asked.pick})
    spdlog::warn(
        "the files have a split, so the keys under dataset.split that draw one are not used; to draw one, take the "
        "split out of the files");
  if (!is_inherited && dataset.split_is_drawn && !asked.pick.empty())
    spdlog::warn("the files have no split for dataset.split.pick, so one is drawn; dataset.split.seed draws another");
  for (const Split split : kSplits) {
    if (dataset.split_is_drawn && has_share(asked, split) && info.split_sizes[split] == 0)
      spdlog::warn(
          "the drawn {} split is empty; label more vertices, or change dataset.split.train and dataset.split.val",
          name_of(split));
  }
  warn_of_overlap(dataset);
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
