#pragma once

#include <string>

#include <graft/core/config.hpp>
#include <graft/core/stopwatch.hpp>
#include <graft/datasets/dataset.hpp>
#include <graft/partition/planner.hpp>

#include "results.hpp"

/// What a person reads. Results go to stdout; warnings and errors go to stderr, through spdlog.
namespace graft {

void start_logging();
void print(const std::string& text);

void print_dataset(const Config& config, const DatasetInfo& info);
void print_plan(const PlanSummary& plan);
void print_summary(const RunSummary& summary, const PlanSummary& plan, const Config& config);

/// A bar on a terminal, and plain lines in a log.
class Progress {
 public:
  explicit Progress(std::int64_t epochs);
  void show(const EpochRecord& record);

 private:
  std::int64_t epochs_;
  bool on_terminal_;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

}  // namespace graft
