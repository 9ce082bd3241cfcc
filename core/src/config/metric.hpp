#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace graft {

struct Metric {
  enum Kind : std::uint8_t {
    accuracy,
    micro_f1,
    macro_f1,
    roc_auc,
    rmse,
    mae,
    loss,
    average_precision,
    precision,
    recall,
    mrr,
    hits_at,
    recall_at,
    ndcg_at,
  };

  constexpr Metric(Kind which = accuracy, std::int64_t k = 0) : kind(which), cutoff(k) {}

  bool is_error() const { return kind == rmse || kind == mae; }
  /// Whether it ranks a link's target among others.
  bool ranks_targets() const { return kind >= mrr; }
  bool operator==(const Metric&) const = default;

  Kind kind;
  std::int64_t cutoff;  // the K of hits@K, recall@K and ndcg@K
};

std::string name_of(Metric metric);
std::optional<Metric> parse_metric(std::string_view name);
/// All names, for a message.
std::string metric_names();

}  // namespace graft
