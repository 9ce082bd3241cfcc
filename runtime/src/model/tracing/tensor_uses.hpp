#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <optional>

namespace graft {

/// Finds the tensors that a model reads only as weights of a Block's products. While one lives, it sees every input of
/// LibTorch's operations on its thread.
class TensorUses {
 public:
  TensorUses();
  TensorUses(const TensorUses&) = delete;
  TensorUses& operator=(const TensorUses&) = delete;
  ~TensorUses();

  /// It may be undefined.
  void note_weight(const at::Tensor& weight, int step);
  /// The first step that has it as a weight. None if it, or a view of it, is read in any other way.
  std::optional<int> first_step(const at::Tensor& tensor) const;

 private:
  static constexpr int kOtherUse = -1;

  static TensorUses*& current();
  void note(const at::Tensor& tensor, int step);

  std::map<const void*, int> first_steps_;  // by storage
  std::uint64_t callback_;
  bool sees_operations_ = false;  // if not, as where a program has turned the recording off, any tensor may be read
};

}  // namespace graft
