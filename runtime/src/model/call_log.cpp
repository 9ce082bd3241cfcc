#include "runtime/src/model/call_log.hpp"

#include <spdlog/fmt/fmt.h>
#include <torch/csrc/autograd/variable.h>

#include <unordered_set>

#include <graft/core/error.hpp>

#include "runtime/src/model/layer_access.hpp"
#include "runtime/src/ops/operations.hpp"

namespace graft {
namespace {

using torch::autograd::Node;

std::unordered_set<const Node*> nodes_behind(const at::Tensor& tensor) {
  std::unordered_set<const Node*> seen;
  for (std::vector<const Node*> open{tensor.grad_fn().get()}; !open.empty();) {
    const Node* node = open.back();
    open.pop_back();
    if (node == nullptr || !seen.insert(node).second) continue;
    for (const auto& edge : node->next_edges()) open.push_back(edge.function.get());
  }
  return seen;
}

}  // namespace

void CallLog::add(std::string call) {
  if (traced_ != nullptr && (*traced_)[calls_.size()] != call) {
    throw ContractError(fmt::format(
        "call {} of the pass is \"{}\", and was \"{}\" when it was traced; a model makes the same calls in every "
        "pass of a kind and on every rank",
        calls_.size() + 1, call, (*traced_)[calls_.size()]));
  }
  calls_.push_back(std::move(call));
}

void CallLog::add(std::string_view function, int step, const Rows& h, const at::Tensor& weight) {
  add(fmt::format("{} on block {}, of width {}{}{}", function, step, h.width(),
                  is_trained(RowsAccess::stored(h)) ? " with a gradient" : "",
                  weight.defined() ? fmt::format(" to {}", weight.size(0)) : ""));
}

at::Tensor CallLog::watch(at::Tensor result) {
  if (result.grad_fn()) watched_.emplace_back(result.grad_fn(), calls_.size());
  return result;
}

void CallLog::finish(const at::Tensor& scores, const std::vector<at::Tensor>& parameters) {
  const std::unordered_set<const Node*> used = nodes_behind(scores);
  std::string end = "the end";
  for (const auto& [node, call] : watched_) {
    if (!used.contains(node.get())) end += fmt::format(", with the result of call {} unused", call);
  }
  for (std::size_t index = 0; !used.empty() && index < parameters.size(); ++index) {
    if (!used.contains(torch::autograd::impl::try_get_grad_accumulator(parameters[index]).get()))
      end += fmt::format(", with no gradient for parameter {}", index);
  }
  add(std::move(end));
}

}  // namespace graft
