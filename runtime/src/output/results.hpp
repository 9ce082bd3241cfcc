#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "partition/src/plan/plan.hpp"
#include "runtime/src/exchange/timeline.hpp"
#include "runtime/src/task/assessment.hpp"

/// What a run measures, and its form in the files that docs/files.md describes.
namespace graft {

struct EpochRecord {
  std::int64_t epoch = 0;
  double loss = 0;
  double lr = 0;
  double train_seconds = 0;
  bool evaluated = false;
  double eval_seconds = 0;
  std::vector<Figure> figures;

  std::optional<double> figure(Split split, Metric metric) const;
};

/// All epochs of a run so far, over any number of starts.
struct History {
  std::vector<EpochRecord> epochs;
  EpochRecord best;                   // by validation; the last evaluated if there is no validation split
  std::vector<std::int64_t> replans;  // the epochs after which a running job planned again
};

struct RankReport {
  TimeSpent time;  // the mean over the epochs that `epoch_seconds` is taken from
  double peak_bytes = 0;
  int threads = 0;
  std::string device;
  double device_bytes = 0;
};

void fields(auto& archive, MaybeConst<RankReport> auto& self) {
  archive(self.time.total, self.time.aggregating, self.time.waiting_for_rows, self.time.waiting_for_gradients,
          self.peak_bytes, self.threads, self.device, self.device_bytes);
}

struct RunSummary : History {
  double setup_seconds = 0;
  std::vector<Metric> metrics;  // the first decides which epoch is best
  std::int64_t epochs_before_plan = 0;
  bool stopped_early = false;
  std::vector<RankReport> ranks;
  bool is_on_one_host = true;
  Assessment assessment;  // of the best weights

  /// The median of the epochs on the latest plan, with their first left out.
  double epoch_seconds() const;
  /// That epoch, split in the proportions that the rank measured.
  TimeSpent time_of(std::size_t rank) const;
};

/// A line of metrics.jsonl, and back; nothing for a line that is cut short or is none of those.
std::string metrics_line(const EpochRecord& record);
std::optional<EpochRecord> parse_metrics_line(const std::string& line);

/// The content of summary.json.
std::string summary_json(const RunSummary& summary, const PlanSummary& plan);
/// Its `ranks` alone.
std::string ranks_json(std::span<const RankReport> ranks, const PlanSummary& plan);
/// The same for `graft evaluate`.
std::string summary_json(const Assessment& assessment);

}  // namespace graft
