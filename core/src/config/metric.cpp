#include "core/src/config/metric.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>

#include "core/src/util/text.hpp"

namespace graft {
namespace {

constexpr std::array<std::string_view, 14> kMetricNames{
    "accuracy",          "micro_f1",  "macro_f1", "roc_auc", "rmse",  "mae",     "loss",
    "average_precision", "precision", "recall",   "mrr",     "hits@", "recall@", "ndcg@"};

}  // namespace

std::string name_of(Metric metric) {
  return std::string(kMetricNames.at(metric.kind)) + (metric.cutoff > 0 ? std::to_string(metric.cutoff) : "");
}

std::optional<Metric> parse_metric(std::string_view name) {
  constexpr std::int64_t kHighestCutoff = 1'000'000;
  const std::size_t at = name.find('@');
  const bool has_cutoff = at != std::string_view::npos;
  const auto* const found = std::ranges::find(kMetricNames, lower_case(has_cutoff ? name.substr(0, at + 1) : name));
  const std::int64_t cutoff = has_cutoff ? parse_integer(name.substr(at + 1)).value_or(0) : 0;
  if (found == kMetricNames.end() || (has_cutoff && (cutoff < 1 || cutoff > kHighestCutoff))) return {};
  return Metric(static_cast<Metric::Kind>(found - kMetricNames.data()), cutoff);
}

std::string metric_names() {
  std::string text;
  for (const std::string_view name : kMetricNames)
    text += fmt::format("{}{}{}", text.empty() ? "" : ", ", name, name.ends_with('@') ? "K" : "");
  return text;
}

}  // namespace graft
