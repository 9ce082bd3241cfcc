#pragma once

#include <filesystem>

#include "comm/src/transport/transport.hpp"
#include "core/src/config/train_options.hpp"
#include "core/src/io/safetensors.hpp"
#include "datasets/src/data/dataset.hpp"
#include "runtime/src/device/adam_step.hpp"
#include "runtime/src/task/vertex_rows.hpp"

namespace graft {

/// The learned rows of the vertices that one rank owns, with their optimizer's state. They are no part of the model,
/// whose parameters every rank has whole. The functions that move them are collective over all ranks.
class LearnedRows {
 public:
  /// The values are drawn from N(0, 0.1^2), as a function of the seed and the vertex.
  LearnedRows(Transport& transport, const Device& device, const DatasetInfo& info, std::vector<GlobalId> owned,
              std::int64_t seed);

  const at::Tensor& values() const { return values_; }

  /// Adam or AdamW, with the gradient of the latest backward pass. Updates count from 1.
  void update(const TrainOptions& options, double rate, std::int64_t number);
  void note_best();
  void swap_with_best();

  /// Rank 0 has the `source`, with a row for each vertex.
  void start_from(FeatureSource* source);
  /// All of them in the dataset's order, as weights hold them; on rank 0.
  NamedTensor gather(bool best) const;

  /// Rank 0 writes all that training needs to go on, a slice at a time, and returns the file's hash.
  std::uint64_t save(const std::filesystem::path& path);
  /// The same for this rank's rows alone, which takes no other rank.
  OwnedRows snapshot();
  /// From rank 0's file.
  void restore(const std::filesystem::path& path);

 private:
  /// The values, the best ones, and the two moments.
  std::vector<at::Tensor> whole_state();
  /// Fills the `parts` from the source's columns, side by side.
  void read(FeatureSource* source, FeatureInfo info, const std::vector<at::Tensor>& parts) const;

  Transport* transport_;
  Gpu* gpu_;
  std::int64_t vertices_;
  std::vector<GlobalId> owned_;
  at::Tensor values_;
  at::Tensor best_;  // these two are made when they are first needed
  AdamState adam_;
};

}  // namespace graft
