#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/custom_function.h>

#include "runtime/src/ops/operations.hpp"
#include "runtime/src/ops/rule.hpp"

namespace graft {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

void remember(AutogradContext* context, const OperationPtr& operation) {
  context->saved_data["operation"] = c10::IValue::make_capsule(operation);
}

OperationPtr recall(AutogradContext* context) {
  return c10::static_intrusive_pointer_cast<Operation>(context->saved_data["operation"].toCapsule());
}

/// Stands between an operation's input and its main node, and passes on only a token. The engine runs it after the
/// main node, and after the parameters' hooks.
struct InputNode : torch::autograd::Function<InputNode> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& /*input*/, const OperationPtr& operation) {
    remember(context, operation);
    return at::zeros({}, at::kFloat);
  }
  static variable_list backward(AutogradContext* context, const variable_list& /*token*/) {
    return {recall(context)->finish_backward(), {}};
  }
};

struct MainNode : torch::autograd::Function<MainNode> {
  /// `tensors` are the token and then the parameters that are defined.
  static at::Tensor forward(AutogradContext* context, at::TensorList /*tensors*/, const OperationPtr& operation) {
    remember(context, operation);
    return operation->forward();
  }
  static variable_list backward(AutogradContext* context, const variable_list& output) {
    const Parameters gradients = recall(context)->begin_backward(output.front());
    variable_list result = token_and(at::zeros({}, at::kFloat), gradients);
    result.emplace_back();
    return result;
  }

  static variable_list token_and(const at::Tensor& token, const Parameters& parameters) {
    variable_list tensors{token, parameters.weight, parameters.root_weight, parameters.bias};
    std::erase_if(tensors, [](const at::Tensor& tensor) { return !tensor.defined(); });
    return tensors;
  }
};

struct HeldRule : torch::CustomClassHolder {
  explicit HeldRule(Rule held) : rule(std::move(held)) {}
  Rule rule;
};

struct RuleNode : torch::autograd::Function<RuleNode> {
  static at::Tensor forward(AutogradContext* context, at::TensorList inputs, const c10::intrusive_ptr<HeldRule>& held) {
    context->saved_data["rule"] = c10::IValue::make_capsule(held);
    at::Tensor output = held->rule.forward(inputs.vec());
    variable_list saved = (held->rule.keeps & Rule::kInputs) != 0 ? inputs.vec() : variable_list();
    if ((held->rule.keeps & Rule::kOutput) != 0) saved.push_back(output);
    context->save_for_backward(std::move(saved));
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& output) {
    const auto held = c10::static_intrusive_pointer_cast<HeldRule>(context->saved_data["rule"].toCapsule());
    variable_list result = held->rule.backward(output.front().contiguous(), context->get_saved_variables());
    result.emplace_back();
    return result;
  }
};

}  // namespace

at::Tensor run_with_autograd(Rule rule, Rule::Tensors inputs) {
  for (at::Tensor& input : inputs) input = input.contiguous();
  return RuleNode::apply(at::TensorList(inputs), c10::make_intrusive<HeldRule>(std::move(rule)));
}

at::Tensor run_with_autograd(const OperationPtr& operation, const at::Tensor& input, const Parameters& parameters) {
  if (!at::GradMode::is_enabled()) return operation->forward();
  const variable_list tensors = MainNode::token_and(InputNode::apply(input, operation), parameters);
  return MainNode::apply(at::TensorList(tensors), operation);
}

}  // namespace graft
