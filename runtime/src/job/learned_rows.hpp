#pragma once

#include <filesystem>

#include <ATen/core/Tensor.h>
#include "comm/src/transport/transport.hpp"
#include "core/src/io/safetensors.hpp"
#include "datasets/src/data/dataset.hpp"
#include "runtime/src/device/adam_step.hpp"

namespace graft {

/// The learned rows of the vertices that one rank owns. They are no part of the model, whose parameters every rank has
/// whole. The functions that move rows are collective over all ranks, and take tensors of the shape of `values`.
class LearnedRows {
 public:
  /// The values are drawn from N(0, 0.1^2), as a function of the seed and the vertex.
  LearnedRows(Transport& transport, const Device& device, const DatasetInfo& info, std::vector<GlobalId> owned,
              std::int64_t seed);

  const at::Tensor& values() const { return values_; }

  /// A copy of some rows, for a pass that reads only those. If it computes gradients, they become the `selection`.
  at::Tensor select(std::span<const Index> rows);
  /// Undefined unless the training passes are restricted.
  const SelectedRows& selection() const { return selection_; }

  std::span<const GlobalId> owned() const { return owned_; }

  /// Rank 0 has the `source`, with a row for each vertex.
  void start_from(FeatureSource* source);
  /// Rank 0 gets all vertices' `rows` in the dataset's order, as weights hold them.
  NamedTensor gather(const at::Tensor& rows) const;
  /// Rank 0 writes all vertices' `parts` side by side, a slice at a time, and returns the file's hash.
  std::uint64_t write(const std::filesystem::path& path, std::vector<at::Tensor> parts) const;
  /// Fills the `parts` from rank 0's file.
  void read(const std::filesystem::path& path, const std::vector<at::Tensor>& parts) const;

 private:
  void fill(FeatureSource* source, FeatureInfo info, const std::vector<at::Tensor>& parts) const;

  Transport* transport_;
  const Device* device_;
  std::int64_t vertices_;
  std::vector<GlobalId> owned_;
  at::Tensor values_;
  SelectedRows selection_;
};

}  // namespace graft
