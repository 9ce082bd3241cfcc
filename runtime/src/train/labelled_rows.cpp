#include "runtime/src/train/labelled_rows.hpp"

#include <algorithm>

#include "runtime/src/task/vertex_task.hpp"

namespace graft {

Outputs labelled_rows(const SetUp& ready, Purpose purpose) {
  const DatasetInfo& info = ready.info;
  const OutputRows outputs = ready.rank->outputs(purpose);
  const Supervision supervision = select_supervision(ready.supervision, outputs);
  const std::int64_t rows = std::ssize(supervision.splits);
  std::vector<std::int64_t> vertices(rows);
  std::ranges::transform(outputs.vertices, vertices.begin(), to_integer);
  at::Tensor labels = at::tensor(supervision.labels, floats_on(ready.rank->device())).view({rows, info.label_width()});
  if (info.schema.task == LabelKind::multiclass) labels = labels.view({rows}).nan_to_num(-1).to(at::kLong);
  const at::Tensor splits = at::tensor(supervision.splits, at::kByte).to(labels.device());
  // A pass covers only its own splits in full.
  const auto mask = [&](Split split) {
    return splits.bitwise_and((split == kTrain) == (purpose == kTraining) ? bit_of(split) : 0).ne(0);
  };
  return {.labels = labels,
          .vertices = at::tensor(vertices, at::kLong).to(labels.device()),
          .train_mask = mask(kTrain),
          .val_mask = mask(kValidation),
          .test_mask = mask(kTest)};
}

}  // namespace graft
