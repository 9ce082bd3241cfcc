#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/src/cluster/collective_plan.hpp"
#include "partition/src/plan/compact_shard.hpp"

namespace graft {

struct RankSummary {
  std::int64_t owned = 0;
  std::int64_t replicas = 0;  // vertices that it computes in training and does not own
  double power_share = 0;
  double work_share = 0;  // of the training work that all ranks do
  double predicted_compute_seconds = 0;
  double predicted_peak_mib = 0;
  std::map<int, std::int64_t> row_bytes_to;  // by peer, in one training pass
  bool is_short_of_memory = false;           // its peak is near its limit
  Offload offload = Offload::none;
};

struct LinkSummary {
  std::string name;
  double bytes = 0;  // in one training pass, gradients included
  double seconds = 0;
  double unmigrated_bytes = 0;  // with the same owners, and every row sent straight to its readers
};

/// What the same plan would take without one part of a fabric.
struct FailureSummary {
  std::string part;
  bool stops_job = false;
  double predicted_epoch_seconds = 0;
};

/// Another team of ranks, and what the planner expected of it.
struct RivalSummary {
  std::vector<int> ranks;
  double predicted_epoch_seconds = 0;
  double predicted_compute_seconds = 0;  // of its busiest rank
};

/// Other batches that would suit a job much better.
struct BatchAdvice {
  std::int64_t batch_size = 0;  // 0 if there are none
  std::vector<std::int64_t> fanouts;
  bool is_of_pairs = false;
  /// For a job on the whole graph, that of an update in such batches. For one in batches, what the sum of the gradients
  /// over all ranks adds to each update.
  double seconds = 0;
  double computing_seconds = 0;  // of an update on all ranks, in a job that has batches; else 0

  /// As overrides.
  std::string keys() const;
};

/// What all ranks share of a plan.
struct PlanSummary {
  double predicted_epoch_seconds = 0;

  std::string tree;  // for a person
  std::vector<RankSummary> ranks;
  std::vector<LinkSummary> links;  // those in use with or without migration, busiest first; at most 1,024
  bool recomputes = false;
  double seconds_for_memory = 0;  // the part of the predicted epoch that recomputing and offloading add
  bool is_of_fabric = false;
  std::string cluster;  // as a cluster file; empty for a fabric
  std::vector<FailureSummary> failures;
  CollectivePlan collectives;  // a rank that it leaves out has no work
  /// By step: the gradient bytes that are summed last, while the next forward pass runs the steps before.
  std::vector<std::int64_t> deferred_bytes;
  std::vector<int> streamed_steps;    // whose weights' gradients leave band by band, as they are formed
  std::vector<int> steps_sent_first;  // whose rows travel before a product that would make them narrower
  std::vector<RivalSummary> rivals;
  double int8_epoch_seconds = 0;  // predicted under comm.compress=int8, if that would gain much; else 0
  BatchAdvice batch_advice;
};

struct Plan {
  PlanSummary summary;
  /// Builds or reads one rank's part, so that whoever hands them out holds one at a time.
  std::function<CompactShard(int rank)> compact_shard;
  std::vector<int> owners;  // by vertex; empty in a plan that was read
  bool is_from_cache = false;

  Shard shard(int rank) const { return expand(compact_shard(rank)); }
};

}  // namespace graft
