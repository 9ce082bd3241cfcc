#pragma once

#include <torch/csrc/autograd/function.h>

#include <string>
#include <vector>

#include <graft/runtime/layer.hpp>

namespace graft {

/// The calls of one pass. A rank that made other ones than were traced would leave its peers waiting, so each is
/// compared before it communicates, and a difference is a ContractError.
class CallLog {
 public:
  /// Without `traced`, it only records.
  explicit CallLog(const std::vector<std::string>* traced) : traced_(traced) {}

  void add(std::string call);
  void add(std::string_view function, int step, const Rows& h, const at::Tensor& weight = {});
  /// Marks the result of a call whose gradient is communicated, and returns it.
  at::Tensor watch(at::Tensor result);
  /// Also compares which of those results, and which parameters, the scores depend on.
  void finish(const at::Tensor& scores, const std::vector<at::Tensor>& parameters);

  const std::vector<std::string>& calls() const { return calls_; }

 private:
  using NodePointer = std::remove_cvref_t<decltype(at::Tensor().grad_fn())>;

  const std::vector<std::string>* traced_;
  std::vector<std::string> calls_;
  std::vector<std::pair<NodePointer, std::size_t>> watched_;  // with the number of their call
};

}  // namespace graft
