#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "runtime/src/job/inputs.hpp"
#include "runtime/src/job/planning.hpp"

namespace graft {

/// Where a job gets its inputs, its cluster and its plan. These are read, measured and made as its configuration says,
/// unless a subclass has them already. All but the cluster is asked for on rank 0 alone.
class JobSources {
 public:
  JobSources() = default;
  JobSources(const JobSources&) = delete;
  JobSources& operator=(const JobSources&) = delete;
  virtual ~JobSources() = default;

  virtual std::shared_ptr<Inputs> inputs(const InputRequest& job) { return std::make_shared<Inputs>(read_inputs(job)); }
  /// The job no longer needs the graph of these inputs.
  virtual void release_graph(Inputs& inputs) { inputs.dataset.graph = {}; }
  virtual Plan plan(const PlanningJob& /*job*/, int /*ranks*/, const std::function<Plan()>& make) { return make(); }

  /// Once it is set, it stands in for measuring, for the cluster file and for plan.path.
  const std::optional<Cluster>& cluster() const { return cluster_; }
  virtual void set_cluster(Cluster cluster) { cluster_ = std::move(cluster); }

 private:
  std::optional<Cluster> cluster_;
};

}  // namespace graft
