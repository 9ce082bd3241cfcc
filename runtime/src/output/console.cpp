#include "runtime/src/output/console.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <ranges>

#include "core/src/cluster/host.hpp"
#include "core/src/util/text.hpp"
#include "runtime/src/output/idle_keys.hpp"
#include "runtime/src/output/wording.hpp"

namespace graft {
namespace {

Printer& current_printer() {
  static Printer printer;
  return printer;
}

/// mpirun gives its ranks a pseudo-terminal wherever its own output goes, so under mpirun it is that output that
/// counts: the stdout of the nearest ancestor that has another one.
bool writes_to_terminal() {
  if (current_printer() || isatty(STDOUT_FILENO) == 0) return false;
  if (secure_getenv("OMPI_COMM_WORLD_RANK") == nullptr) return true;
  const auto stdout_of = [](const std::string& process) {
    std::error_code unreadable;
    return std::filesystem::read_symlink("/proc/" + process + "/fd/1", unreadable).string();
  };

  std::string process = "self";
  while (stdout_of(process) == stdout_of("self")) {
    std::ifstream status("/proc/" + process + "/status");
    while (status >> process && process != "PPid:") {
    }
    if (!(status >> process)) return false;
  }
  return stdout_of(process).starts_with("/dev/pts/") || stdout_of(process).starts_with("/dev/tty");
}

std::string metrics_text(const EpochRecord& record, Metric metric) {
  std::string text = fmt::format("loss {:.4f}", record.loss);
  for (const auto& [split, name] : {std::pair(kTrain, "train"), std::pair(kValidation, "val")}) {
    if (const auto value = record.figure(split, metric))
      text += fmt::format("  {} {} {}", name, name_of(metric), figure_text(metric, *value));
  }
  return text;
}

void warn_of_edges(const Dataset& dataset, const Trace& trace) {
  const DatasetInfo& info = dataset.info;
  const bool model_uses_weights = trace.uses_edge_weights;
  if (dataset.edge_features && !trace.uses_edge_features())
    spdlog::warn(
        "the edges have features, and this model does not use them, as gatv2 does; dataset.edge_features=false "
        "silences this");
  if (info.weighted && dataset.features && !model_uses_weights)
    spdlog::warn("the edges have weights, and this model does not use them; dataset.edge_weights=false silences this");

  if (info.schema.types.forward_count() > 1 && !trace.uses_relations() && !dataset.labels.empty())
    spdlog::warn("the edges have relations, and this model has the same weights for all, unlike rgcn, sage and gat");
  // To predict, the edges should be as they were in training, whatever that was.
  const TrainingData& training = info.schema.training;
  const bool predicts_as_trained = training.is_known && dataset.labels.empty();
  if (info.one_way && !(predicts_as_trained && training.one_way)) {
    spdlog::warn(
        "{} has its reverse, so messages flow one way only{}; if the graph is undirected, set "
        "dataset.undirected=true",
        reciprocity(dataset.graph, 1 + (info.edges >> 20U)) == 0 ? "no edge" : "hardly any edge",
        predicts_as_trained ? ", and in training they went both ways" : "");
  }

  if (predicts_as_trained && training.one_way && !info.one_way && info.edges > 0)
    spdlog::warn("in training hardly any edge had its reverse, and here many have; store the edges as they were then");
  if (predicts_as_trained && model_uses_weights && training.weighted != info.weighted) {
    spdlog::warn(
        "{}",
        training.weighted
            ? "in training the edges had weights, and here they have none; dataset.columns.weight names their column"
            : "in training the edges had no weights, and here they have; dataset.edge_weights=false ignores them");
  }
}

}  // namespace

Printer set_printer(Printer printer) { return std::exchange(current_printer(), std::move(printer)); }

void print(const std::string& text) {
  if (current_printer()) return current_printer()(text);
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

void print_job(const TracedJob& job) {
  const Config& config = job.config;
  const Dataset& dataset = job.inputs->dataset;
  const DatasetInfo& info = dataset.info;
  const std::string splits =
      dataset.labels.empty() && !info.schema.is_link()
          ? ""
          : fmt::format("; {} train, {} val, {} test{}", info.split_sizes[kTrain], info.split_sizes[kValidation],
                        info.split_sizes[kTest], dataset.split_is_drawn ? " (split at random)" : "");
  print(fmt::format("Dataset  {}\n         {}{}\nModel    {}\n", dataset_path(config.dataset).string(),
                    dataset_text(info), splits, model_text(config.model)));
  std::string chosen;
  for (const Choice& choice : job.inputs->choices) {
    if (!choice.effect.empty()) chosen += fmt::format("{:<9}{}\n", chosen.empty() ? "Chosen" : "", choice.text());
  }
  print(chosen);
  warn_of_idle_keys(config, info.schema);
  warn_of_edges(dataset, job.model.trace);
}

void print_plan(const Plan& made) {
  const PlanSummary& plan = made.summary;
  std::string text =
      "\nResource tree\n" + plan.tree + "\nPlan\nrank   power    work      owned   replicas    compute    memory\n";
  for (int rank = 0; const RankSummary& share : std::views::take(plan.ranks, kMostRanksShown)) {
    text += fmt::format("{:>4} {:>7} ", rank, percent_text(share.power_share));
    text += plan.collectives.includes(rank++)
                ? fmt::format("{:>7} {:>10} {:>10} {:>10} {:>5.0f} MiB\n", percent_text(share.work_share), share.owned,
                              share.replicas, duration_text(share.predicted_compute_seconds), share.predicted_peak_mib)
                : "   left out: the job is faster without it (plan.drop_ranks=false uses it)\n";
  }

  if (count_of(plan.ranks) > kMostRanksShown)
    text += fmt::format("and {} more ranks; {} of all have work\n", count_of(plan.ranks) - kMostRanksShown,
                        plan.collectives.ranks().size());
  if (const std::string savings = memory_savings_text(plan); !savings.empty()) text += savings + "\n";
  if (!plan.links.empty()) {
    const LinkSummary& link = plan.links.front();
    text += fmt::format("Busiest link: {}, {:.2f} MB and {} an epoch\n", link.name, link.bytes / 1e6,
                        duration_text(link.seconds));
  }

  text += fmt::format("Predicted epoch time: {}\n", prediction_text(plan));
  for (const FailureSummary& failure : plan.failures) {
    text += fmt::format(
        "Without {}: {}\n", failure.part,
        failure.stops_job
            ? "the job stops"
            : fmt::format("{:+.1f}%", 100 * ((failure.predicted_epoch_seconds / plan.predicted_epoch_seconds) - 1)));
  }
  print(text + "\n");
  if (made.is_from_cache) print("This plan is from an earlier job (plan.cache)\n");
}

void print_summary(const RunSummary& summary, const PlanSummary& plan, const Config& config) {
  const std::string remarks = assessment_text(summary.assessment);
  std::string text = fmt::format("\nFinal loss {:.4f}. {}\n{}{}", summary.epochs.back().loss, result_text(summary),
                                 remarks.empty() ? "" : remarks + "\n", bottleneck_text(plan, &summary));
  text += fmt::format(
      "\nSet-up {}; epoch {} (predicted {})\n\nWhere an epoch's time went\n"
      "rank  threads   products  aggregation  waiting for rows  for gradients  peak memory\n",
      duration_text(summary.setup_seconds), duration_text(summary.epoch_seconds()),
      duration_text(plan.predicted_epoch_seconds));
  for (int rank = 0; const RankReport& report : summary.ranks) {
    const TimeSpent time = summary.time_of(rank);
    text += fmt::format("{:>4} {:>8} {:>10} {:>12} {:>17} {:>14} {:>8.0f} MiB\n", rank++, report.threads,
                        duration_text(time.computing() - time.aggregating), duration_text(time.aggregating),
                        duration_text(time.waiting_for_rows), duration_text(time.waiting_for_gradients),
                        report.peak_bytes / kMebibyte);
  }
  print(text +
        fmt::format("\n{}{}Results are in {}\n", compression_advice(plan), batch_advice(plan), config.output.string()));
}

void print_assessment(const Assessment& assessment) {
  constexpr std::size_t kMostClassesShown = 20;
  std::string text;
  for (const SplitAssessment& split : assessment.splits) {
    text += fmt::format("\nThe {} split, of size {}\n", name_of(split.split), split.size);
    for (const Figure& figure : split.figures) text += fmt::format("  {:<28} {:.4f}\n", figure.name, figure.value);
  }
  if (!assessment.splits.empty() && !assessment.splits.back().classes.empty()) {
    text += fmt::format("\n  {:<28} precision  recall  vertices\n", "class");
    for (const ClassFigures& figures : std::views::take(assessment.splits.back().classes, kMostClassesShown))
      text += fmt::format("  {:<28} {:>9} {:>7} {:>9}\n", quote(figures.name), percent_text(figures.precision),
                          percent_text(figures.recall), figures.support);
  }
  const std::string remarks = assessment_text(assessment);
  print(text + "\n" + (remarks.empty() ? "" : remarks + "\n"));
}

Progress::Progress(std::int64_t epochs, std::int64_t done, Metric metric)
    : epochs_(epochs), done_(done), metric_(metric), on_terminal_(writes_to_terminal()) {}

void Progress::show(const EpochRecord& record, bool breaks_off) {
  constexpr std::int64_t kBarWidth = 20;
  constexpr double kRedrawSeconds = 0.1;
  constexpr double kLineSeconds = 30;
  const bool last = breaks_off || record.epoch == epochs_;
  const bool milestone =
      record.epoch == done_ + 1 || last || record.epoch % std::max<std::int64_t>(1, epochs_ / 10) == 0;
  if (!milestone && since_shown_.seconds() < (on_terminal_ ? kRedrawSeconds : kLineSeconds)) return;
  since_shown_ = {};
  if (!on_terminal_) {
    print(fmt::format("epoch {}/{}  {}  {}\n", record.epoch, epochs_, metrics_text(record, metric_),
                      duration_text(record.train_seconds)));
    return;
  }

  const double left =
      since_start_.seconds() * static_cast<double>(epochs_ - record.epoch) / static_cast<double>(record.epoch - done_);
  print(fmt::format("\r[{:<{}}] {}/{}  {}  {:.0f} s left\033[K{}", std::string(kBarWidth * record.epoch / epochs_, '#'),
                    kBarWidth, record.epoch, epochs_, metrics_text(record, metric_), left, last ? "\n" : ""));
}

}  // namespace graft
