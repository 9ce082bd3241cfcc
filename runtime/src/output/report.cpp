#include "runtime/src/output/report.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "core/src/cluster/host.hpp"
#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "runtime/src/output/charts.hpp"
#include "runtime/src/output/model_sections.hpp"
#include "runtime/src/output/wording.hpp"

namespace graft {
namespace {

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

}  // namespace

void write_report(const std::filesystem::path& path, const Config& config, const DatasetInfo& info,
                  const PlanSummary& plan, const RunSummary* run) {
  const std::string title = escape_html(
      fmt::format("Graft {}: {}", run != nullptr ? "run" : "plan", dataset_path(config.dataset).filename().string()));
  std::string facts = fmt::format("{}. Model: {}. Predicted epoch: {}", dataset_text(info), model_text(config.model),
                                  prediction_text(plan));
  if (const std::string savings = memory_savings_text(plan); !savings.empty()) facts = savings + " " + facts;
  std::string verdict = bottleneck_text(plan, run);
  std::string sections = "<div>" + section("Resource tree", "<pre>" + escape_html(plan.tree) + "</pre>") +
                         memory(plan, run) + "</div>" + link_loads(plan) + shares(plan) + time_spent(plan, run);
  if (run != nullptr) {
    // On one machine there is little to say of the cluster.
    std::string aside = result_text(*run) + " " + assessment_text(run->assessment);
    if (run->is_on_one_host) std::swap(aside, verdict);
    facts += fmt::format("; measured: {}. {}", duration_text(run->epoch_seconds()), aside);
    sections.insert(run->is_on_one_host ? 0 : sections.size(), model_sections(*run, info.schema));
  }

  write_file(path, fmt::format(R"(<!DOCTYPE html>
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
                               title, style_sheet(), escape_html(facts), escape_html(verdict), sections));
}

}  // namespace graft
