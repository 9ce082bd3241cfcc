#include <numeric>

#include "runtime/src/task/label_task.hpp"

namespace graft {
namespace {

class VertexTask final : public LabelTask {
 public:
  VertexTask(const DatasetInfo& info, const TrainOptions& options)
      : LabelTask(info, options,
                  {.labels = info.split_sizes[kTrain], .size = options.batch_size, .fanouts = options.fanout}) {}

  std::vector<PurposeBits> needed_outputs(const Dataset& dataset) const override {
    std::vector<PurposeBits> needed(dataset.splits.size());
    std::ranges::transform(dataset.splits, needed.begin(), purposes_scoring);
    return needed;
  }

  void add_costs(const Trace& /*trace*/, std::vector<Workload>& workloads) const override {
    add_cost_of_loss(workloads[kTraining]);
  }

  std::string supervision_for(const Dataset& dataset, const Shard& shard) const override {
    Supervision supervision;
    std::vector<Index> numbers(batching().batches() > 1 ? dataset.splits.size() : 0);
    std::transform_exclusive_scan(dataset.splits.begin(), dataset.splits.begin() + std::ssize(numbers), numbers.begin(),
                                  0, std::plus(),
                                  [](SplitBits splits) { return (splits & bit_of(kTrain)) != 0 ? 1 : 0; });
    for (const GlobalId vertex : shard.vertices) {
      supervision.add(dataset.labels, dataset.splits, to_integer(vertex));
      if (!numbers.empty()) supervision.training_numbers.push_back(numbers[to_integer(vertex)]);
    }
    return serialize(supervision);
  }

  std::shared_ptr<Scorer> scorer(const ScoringSite& site) const override {
    return make_vertex_scorer(settings(), site);
  }
};

}  // namespace

std::unique_ptr<Task> make_vertex_task(const DatasetInfo& info, const TrainOptions& options) {
  return std::make_unique<VertexTask>(info, options);
}

}  // namespace graft
