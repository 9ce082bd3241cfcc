#include "runtime/src/model/tracing/tensor_uses.hpp"

#include <ATen/ops/ones.h>
#include <ATen/record_function.h>

#include <algorithm>

namespace graft {

TensorUses*& TensorUses::current() {
  thread_local TensorUses* uses = nullptr;  // NOLINT(*-avoid-non-const-global-variables): LibTorch takes no closure
  return uses;
}

TensorUses::TensorUses()
    : callback_(at::addThreadLocalCallback(
          at::RecordFunctionCallback([](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
            for (const c10::IValue& input : call.inputs()) {
              if (current() == nullptr) break;
              if (input.isTensor()) current()->note(input.toTensor(), kOtherUse);
              if (!input.isTensorList()) continue;
              for (const at::Tensor& tensor : input.toTensorVector()) current()->note(tensor, kOtherUse);
            }
            return nullptr;
          }).needsInputs(true))) {
  current() = this;
  const at::Tensor canary = at::ones({1});
  canary.neg();
  sees_operations_ = first_steps_.contains(canary.storage().unsafeGetStorageImpl());
}

TensorUses::~TensorUses() {
  at::removeCallback(callback_);
  current() = nullptr;
}

void TensorUses::note(const at::Tensor& tensor, int step) {
  if (!tensor.defined() || !tensor.has_storage()) return;
  int& first = first_steps_.try_emplace(tensor.storage().unsafeGetStorageImpl(), step).first->second;
  first = std::min(first, step);
}

void TensorUses::note_weight(const at::Tensor& weight, int step) {
  if (weight.defined()) note(weight, weight.is_view() || !weight.is_contiguous() ? kOtherUse : step);
}

std::optional<int> TensorUses::first_step(const at::Tensor& tensor) const {
  if (!sees_operations_) return std::nullopt;
  const auto found = first_steps_.find(tensor.storage().unsafeGetStorageImpl());
  return found == first_steps_.end() || found->second == kOtherUse ? std::nullopt : std::optional(found->second);
}

}  // namespace graft
