#include "runtime/src/job/task_choice.hpp"

#include <algorithm>

#include "runtime/src/task/label_task.hpp"
#include "runtime/src/task/link/link_task.hpp"
#include "runtime/src/task/metrics.hpp"

namespace graft {

std::unique_ptr<Task> make_task(const Config& config, JobKind kind, const DatasetInfo& info, const Trace& trace) {
  // A plan depends on how batches and pairs are drawn, and on nothing that is set for labels, which a partition may
  // lack.
  const bool trains = kind == JobKind::train || (kind == JobKind::partition && info.schema.is_link());
  TrainOptions train = trains ? config.train : TrainOptions();
  if (kind == JobKind::partition) {
    train.batch_size = config.train.batch_size;
    train.fanout = config.train.fanout;
  }
  if (kind == JobKind::evaluate) {
    train = {.metrics = suitable_metrics(info.schema), .positive_class = config.train.positive_class};
    std::ranges::copy(config.train.metrics, std::back_inserter(train.metrics));
  }

  const auto takes_statistics = [](const Workload& workload) { return workload.complete_level >= 0; };
  if (info.schema.has_subjects())
    return make_subject_task(info, train, std::ranges::any_of(trace.workloads, takes_statistics));
  if (!info.schema.is_link()) return make_vertex_task(info, train);
  return make_link_task({info, trains ? config.link : LinkOptions(), std::move(train),
                         kind == JobKind::predict ? config.predict : PredictOptions()});
}

}  // namespace graft
