#pragma once

#include <functional>
#include <string>

#include "core/src/config/config.hpp"
#include "core/src/util/stopwatch.hpp"
#include "datasets/src/data/dataset.hpp"
#include "partition/src/plan/plan.hpp"
#include "runtime/src/job/tracing/traced_job.hpp"
#include "runtime/src/model/tracing/trace.hpp"
#include "runtime/src/output/results.hpp"

/// What a person reads. Results go to stdout; warnings and errors go to stderr, through spdlog.
namespace graft {

void print(const std::string& text);
/// Sends what is printed to `printer` in place of stdout, or with an empty one to stdout again. Returns the former.
using Printer = std::function<void(const std::string&)>;
Printer set_printer(Printer printer);

/// Also warns of what may not be as the user means it.
void print_job(const TracedJob& job);
void print_plan(const Plan& made);
void print_summary(const RunSummary& summary, const PlanSummary& plan, const Config& config);

void print_assessment(const Assessment& assessment);

/// A bar on a terminal, and plain lines in a log.
class Progress {
 public:
  Progress(std::int64_t epochs, std::int64_t done, Metric metric);
  void show(const EpochRecord& record, bool breaks_off);

 private:
  std::int64_t epochs_;
  std::int64_t done_;  // before it was made
  Metric metric_;
  bool on_terminal_;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

}  // namespace graft
