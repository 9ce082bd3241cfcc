#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "runtime/src/ops/costs.hpp"

namespace at {
struct RecordFunction;
}

namespace graft {

/// Counts the work of LibTorch's own operations on a traced pass's rows, such as those of norms and residual links.
/// While one lives, it sees all operations on its thread, and follows the rows from each to the next.
class TensorWorkMeter {
 public:
  TensorWorkMeter();
  TensorWorkMeter(const TensorWorkMeter&) = delete;
  TensorWorkMeter& operator=(const TensorWorkMeter&) = delete;
  ~TensorWorkMeter();

  /// Says that `tensor` has a row for each of these `rows` of a step, and returns it.
  at::Tensor follow(at::Tensor tensor, int step, TensorWork::Rows rows);
  /// Nothing counts while the result lives.
  std::shared_ptr<void> pause();

  /// Each with its step.
  const std::vector<std::pair<int, TensorWork>>& work() const { return work_; }

 private:
  struct Followed {
    at::Tensor tensor;  // so that no other gets its address
    int step = 0;
    TensorWork::Rows rows = TensorWork::kInputs;
    std::int64_t count = 0;  // of its rows
  };

  static TensorWorkMeter*& current();
  const Followed* find(const at::Tensor& tensor) const;
  void count(const at::RecordFunction& call, std::span<const at::Tensor> inputs);

  std::map<const void*, Followed> followed_;  // by storage
  std::vector<std::pair<int, TensorWork>> work_;
  int depth_ = 0;                   // of calls within calls; only the outermost count
  std::vector<at::Tensor> inputs_;  // of that one
  std::uint64_t callback_;
};

}  // namespace graft
