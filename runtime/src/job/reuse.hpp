#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/src/job/inputs.hpp"
#include "runtime/src/job/planning.hpp"

namespace graft {

/// What one training job of a series leaves to the next. Each stage's latest result is kept, with the settings that
/// it depends on. All but the cluster is on rank 0 alone.
class Reuse {
 public:
  /// As `read_inputs`. It reads the files only if a key has changed that their reading depends on.
  std::shared_ptr<const Inputs> inputs(const Config& config, const ModelMaker& make_model, const GivenModel& given);
  /// The plan of the job before, if it suits this one; and else that of `make`.
  const Plan& plan(const PlanningJob& job, int ranks, const std::function<Plan()>& make);

  /// As it was measured last.
  const std::optional<Cluster>& cluster() const { return cluster_; }
  void set_cluster(Cluster cluster);

  int readings() const { return readings_; }
  int plans() const { return plans_; }

 private:
  std::string files_key_;
  RawDataset raw_;
  std::string inputs_key_;
  std::shared_ptr<const Inputs> inputs_;
  std::string plan_key_;
  Plan plan_;
  std::optional<Cluster> cluster_;
  int readings_ = 0;
  int plans_ = 0;
};

}  // namespace graft
