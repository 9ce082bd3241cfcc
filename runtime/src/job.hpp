#pragma once

#include <map>
#include <memory>

#include <graft/comm/transport.hpp>
#include <graft/core/config.hpp>
#include <graft/core/host.hpp>
#include <graft/datasets/dataset.hpp>
#include <graft/partition/plan_files.hpp>

#include "pass_state.hpp"
#include "trace.hpp"

namespace graft {

/// What an offline plan must have been made for.
PlanIdentity identify(const Config& config, const Dataset& dataset, const Trace& trace, int ranks);

/// The labels and splits of some vertices.
struct Supervision {
  std::vector<Index> labels;
  std::vector<SplitBits> splits;
};

void fields(auto& archive, MaybeConst<Supervision> auto& self) { archive(self.labels, self.splits); }

/// One rank's part of a job, set up and ready to run passes.
class Job {
 public:
  /// Collective. Rank 0 reads the dataset and plans, or reads the plan, and hands out the shards; the plan suits the
  /// first of `purposes`. Bad input is an AgreedError.
  Job(Transport& transport, Config config, const std::vector<Purpose>& purposes);

  const Config& config() const { return config_; }
  const DatasetInfo& info() const { return info_; }
  const PlanSummary& plan() const { return plan_; }
  Model& model() const { return *model_; }
  Transport& transport() const { return *transport_; }
  /// False if the plan leaves this rank out. It then runs no pass.
  bool has_work() const { return plan_.reduction.includes(transport_->rank()); }

  /// Collective over the ranks that have work: the class scores of this rank's outputs. `key` seeds the dropout.
  at::Tensor forward(Purpose purpose, std::uint64_t key, TimeSpent& time);
  std::span<const GlobalId> output_ids(Purpose purpose) const;
  Supervision output_supervision(Purpose purpose) const;

 private:
  void build_model();
  Plan obtain_plan(const Dataset& dataset, const Trace& trace, std::span<const Host> hosts,
                   const std::vector<Purpose>& purposes) const;
  Shard hand_out(const Plan& plan, const Dataset& dataset);

  Transport* transport_;
  Config config_;
  DatasetInfo info_;
  std::shared_ptr<Model> model_;
  PlanSummary plan_;
  Supervision supervision_;  // of the shard's vertices
  FeatureStore features_;
  std::map<Purpose, Program> programs_;
};

}  // namespace graft
