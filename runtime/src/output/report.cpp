#include "runtime/src/output/report.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "core/src/cluster/host.hpp"
#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "runtime/src/output/charts.hpp"
#include "runtime/src/output/wording.hpp"

namespace graft {
namespace {

std::string section(const std::string& title, const std::string& html) {
  return fmt::format("<section><h2>{}</h2>\n{}</section>\n", escape_html(title), html);
}

/// A row for each of the first ranks, from `row_of(rank)`.
std::vector<BarRow> by_rank(const PlanSummary& plan, const auto& row_of) {
  std::vector<BarRow> rows;
  for (int rank = 0; rank < std::min(kMostRanksShown, count_of(plan.ranks)); ++rank) {
    rows.push_back(row_of(rank));
    rows.back().label = fmt::format("rank {}", rank);
    if (!plan.collectives.includes(rank)) rows.back().text = "left out";
  }
  if (rows.size() < plan.ranks.size()) rows.push_back({fmt::format("{} more", plan.ranks.size() - rows.size())});
  return rows;
}

std::string shares(const PlanSummary& plan) {
  const auto row_of = [&](int rank) {
    const RankSummary& share = plan.ranks[rank];
    return BarRow{.bars = {{Ink::muted, share.power_share}, {Ink::first, share.work_share}},
                  .text = fmt::format("{} of the work; {} owned, {} replicas", percent_text(share.work_share),
                                      share.owned, share.replicas)};
  };
  return section("Each rank's share", bar_chart({{Ink::muted, "of the computing speed"}, {Ink::first, "of the work"}},
                                                by_rank(plan, row_of), false));
}

std::string memory(const PlanSummary& plan, const RunSummary* run) {
  const auto row_of = [&](int rank) {
    const double predicted = plan.ranks[rank].predicted_peak_mib;
    if (run == nullptr) return BarRow{.bars = {{Ink::muted, predicted}}, .text = fmt::format("{:.0f} MiB", predicted)};
    const double measured = run->ranks[rank].peak_bytes / kMebibyte;
    return BarRow{.bars = {{Ink::muted, predicted}, {Ink::first, measured}},
                  .text = fmt::format("{:.0f} MiB (predicted {:.0f})", measured, predicted)};
  };
  Legend legend{{Ink::muted, "predicted"}};
  if (run != nullptr) legend.emplace_back(Ink::first, "measured");
  return section("Peak memory", bar_chart(legend, by_rank(plan, row_of), false));
}

std::string time_spent(const PlanSummary& plan, const RunSummary* run) {
  const auto row_of = [&](int rank) {
    TimeSpent time;
    if (run != nullptr) {
      time = run->time_of(rank);
    } else if (plan.collectives.includes(rank)) {
      time.total = plan.predicted_epoch_seconds;
      time.waiting_for_rows = std::max(0.0, time.total - plan.ranks[rank].predicted_compute_seconds);
    }
    return BarRow{.bars = {{Ink::first, time.computing()},
                           {Ink::second, time.waiting_for_rows},
                           {Ink::muted, time.waiting_for_gradients}},
                  .text = fmt::format("{} + {}", duration_text(time.computing()), duration_text(time.waiting()))};
  };

  const Legend legend =
      run != nullptr
          ? Legend{{Ink::first, "compute"}, {Ink::second, "waiting for rows"}, {Ink::muted, "waiting for gradients"}}
          : Legend{{Ink::first, "compute, predicted"}, {Ink::second, "waiting, predicted"}};
  return section("Compute against waiting, in an epoch", bar_chart(legend, by_rank(plan, row_of), true));
}

std::string link_loads(const PlanSummary& plan) {
  constexpr std::size_t kShown = 8;
  std::vector<BarRow> rows;
  for (const LinkSummary& link : std::span(plan.links).first(std::min(kShown, plan.links.size()))) {
    rows.push_back({link.name,
                    {{Ink::muted, link.unmigrated_bytes}, {Ink::first, link.bytes}},
                    fmt::format("{:.2f} MB, not {:.2f}; busy {}", link.bytes / 1e6, link.unmigrated_bytes / 1e6,
                                duration_text(link.seconds))});
  }
  return section(
      plan.links.size() > kShown
          ? fmt::format("Link loads in an epoch: the busiest {} of {}", kShown, plan.links.size())
          : "Link loads in an epoch",
      rows.empty() ? "<p>One rank does all the work, so no link is used.</p>"
                   : bar_chart({{Ink::muted, "if rows were sent directly"}, {Ink::first, "as planned"}}, rows, false));
}

std::string curves(const RunSummary& run, Metric metric) {
  std::vector<Curve> lines{{Ink::first, "training"}, {Ink::second, "validation"}, {Ink::muted, "test"}};
  for (const EpochRecord& record : run.epochs) {
    for (const Split split : kSplits) {
      const double value =
          metric == Metric::loss && split == kTrain ? record.loss : record.figure(split, metric).value_or(NAN);
      if (std::isfinite(value)) lines[split].points.emplace_back(record.epoch, value);
    }
  }
  return section("Curves: " + name_of(metric), line_chart(lines, static_cast<double>(run.best.epoch)));
}

}  // namespace

void write_report(const std::filesystem::path& path, const Config& config, const DatasetInfo& info,
                  const PlanSummary& plan, const RunSummary* run) {
  const std::string title = escape_html(
      fmt::format("Graft {}: {}", run != nullptr ? "run" : "plan", dataset_path(config.dataset).filename().string()));
  std::string facts = fmt::format("{}. Model: {}. Predicted epoch: {}", dataset_text(info), model_text(config.model),
                                  prediction_text(plan));
  if (run != nullptr)
    facts += fmt::format("; measured: {}. {}", duration_text(run->epoch_seconds()), result_text(*run));
  std::string sections = "<div>" + section("Resource tree", "<pre>" + escape_html(plan.tree) + "</pre>") +
                         memory(plan, run) + "</div>" + link_loads(plan) + shares(plan) + time_spent(plan, run);
  if (run != nullptr) sections += curves(*run, Metric::loss);
  if (run != nullptr && run->metrics.front() != Metric::loss) sections += curves(*run, run->metrics.front());
  write_file(path,
             fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<h1>{0}</h1>
<p class="facts">{2}</p>
<p class="verdict">{3}</p>
<main>
{4}</main>
</body>
</html>
)",
                         title, style_sheet(), escape_html(facts), escape_html(bottleneck_text(plan, run)), sections));
}

}  // namespace graft
