#include "runtime/src/job/task_choice.hpp"

#include <algorithm>

#include "runtime/src/task/link/link_task.hpp"
#include "runtime/src/task/metrics.hpp"
#include "runtime/src/task/vertex_task.hpp"

namespace graft {

std::unique_ptr<Task> make_task(const Config& config, DataUse use, const DatasetInfo& info) {
  TrainOptions train = use == DataUse::training ? config.train : TrainOptions();
  if (use == DataUse::evaluation) {
    train = {.metrics = suitable_metrics(info.schema), .positive_class = config.train.positive_class};
    std::ranges::copy(config.train.metrics, std::back_inserter(train.metrics));
  }

  if (!info.schema.is_link()) return make_vertex_task(info, train);
  return make_link_task({info, use == DataUse::training ? config.link : LinkOptions(), std::move(train),
                         use == DataUse::prediction ? config.predict : PredictOptions()});
}

}  // namespace graft
