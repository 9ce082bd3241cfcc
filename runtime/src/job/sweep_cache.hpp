#pragma once

#include <string>

#include "runtime/src/job/job_sources.hpp"

namespace graft {

/// What one training job of a sweep leaves to the next. Each stage's latest result is kept, with the settings that it
/// depends on.
class SweepCache final : public JobSources {
 public:
  /// It reads the files only if a key has changed that their reading depends on.
  std::shared_ptr<Inputs> inputs(const InputRequest& job) override;
  void release_graph(Inputs& /*inputs*/) override {}
  Plan plan(const PlanningJob& job, int ranks, const std::function<Plan()>& make) override;
  void set_cluster(Cluster cluster) override;

  int readings() const { return readings_; }
  int plans() const { return plans_; }

 private:
  std::string files_key_;
  JoinedTables tables_;
  std::string inputs_key_;
  std::shared_ptr<Inputs> inputs_;
  std::string plan_key_;
  Plan plan_;
  int readings_ = 0;
  int plans_ = 0;
};

}  // namespace graft
