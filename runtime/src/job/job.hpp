#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "comm/src/transport/transport.hpp"
#include "core/src/cluster/host.hpp"
#include "core/src/config/config.hpp"
#include "datasets/src/data/dataset.hpp"
#include "partition/src/plan/plan_files.hpp"
#include "partition/src/search/planner.hpp"
#include "runtime/src/job/platform.hpp"
#include "runtime/src/model/model_memory_limit.hpp"
#include "runtime/src/model/pass_state.hpp"
#include "runtime/src/model/trace.hpp"
#include "runtime/src/model/weights.hpp"
#include "runtime/src/model/weights_file.hpp"
#include "runtime/src/task/objective.hpp"

namespace graft {

/// What an offline plan must have been made for.
PlanIdentity identify(const Config& config, const Dataset& dataset, const Trace& trace, int ranks);

/// The plan for a cluster, on the owners of plan.parts if that is set.
Plan plan_for(const Config& config, const Dataset& dataset, const Trace& trace, const Cluster& cluster,
              const std::vector<Purpose>& purposes);

/// What a job is for, and what it has in place of the files and measurements that its configuration names.
struct JobSetup {
  std::vector<Purpose> purposes;  // the plan suits the first
  ModelFactory model;
  std::function<Dataset()> dataset;
  std::optional<Cluster> cluster;  // it also stands in for plan.path
  /// Sees the dataset on rank 0 before anything is planned, and may throw InputError.
  std::function<void(const Dataset&)> inspect;
  bool prints_dataset = true;
  bool prints_plan = true;
};

/// One rank's part of a job, set up and ready to run passes.
class Job {
 public:
  /// Collective. Rank 0 reads the dataset and plans, or reads the plan, and hands out the shards. Bad input is an
  /// AgreedError.
  Job(Platform& platform, Config config, const JobSetup& setup);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { device().forget(); }

  const Config& config() const { return config_; }
  const DatasetInfo& info() const { return info_; }
  const PlanSummary& plan() const { return plan_; }
  const Trace& trace() const { return trace_; }
  Model& model() const { return *model_; }
  Platform& platform() const { return *platform_; }
  Transport& transport() const { return *transport_; }
  Device& device() const { return platform_->device(); }
  Collectives& collectives() const { return *collectives_; }
  /// The user's ids, on rank 0 of a job that predicts; empty if they count from 0.
  std::span<const std::string> user_ids() const { return user_ids_; }
  /// False if the plan leaves this rank out. It then runs no pass.
  bool has_work() const { return plan_.collectives.includes(transport_->rank()); }

  /// Collective over the ranks that have work: the scores of this rank's outputs. `epoch` seeds the dropout, and
  /// `embeddings` gets the rows for the names that it has.
  at::Tensor forward(Purpose purpose, std::int64_t epoch, TimeSpent& time, Embeddings* embeddings = nullptr,
                     WeightHook before_use = {}, GradientStream* stream = nullptr);
  std::span<const GlobalId> output_ids(Purpose purpose) const;
  Supervision output_supervision(Purpose purpose) const;

  /// Collective: rank 0 gets the `bytes` of the first rank that has work, since it may have been left out itself.
  std::string from_first_worker(const std::function<std::string()>& bytes) const;

 private:
  ModelMemoryLimit find_memory_limit(const JobSetup& setup) const;
  Dataset read_inputs(Purpose purpose, const ModelFactory& factory, const SavedWeights& weights,
                      const ModelMemoryLimit& memory_limit) const;
  void build_model(const ModelFactory& factory, const SavedWeights& saved, const ModelMemoryLimit& memory_limit);
  void check_settings(Purpose purpose) const;
  Plan obtain_plan(const Dataset& dataset, const JobSetup& setup) const;
  Shard hand_out(const Plan& plan, const Dataset& dataset);

  Platform* platform_;
  Transport* transport_;
  Config config_;
  DatasetInfo info_;
  std::vector<std::string> user_ids_;
  std::shared_ptr<Model> model_;
  Trace trace_;
  PlanSummary plan_;
  std::unique_ptr<Collectives> collectives_;
  Supervision supervision_;  // of the shard's vertices
  FeatureStore features_;
  std::map<Purpose, PreparedSchedule> schedules_;
};

}  // namespace graft
