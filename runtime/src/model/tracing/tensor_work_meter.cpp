#include "runtime/src/model/tracing/tensor_work_meter.hpp"

#include <ATen/record_function.h>

#include <algorithm>
#include <string_view>

namespace graft {
namespace {

std::vector<at::Tensor> tensors_among(std::span<const c10::IValue> values) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : values) {
    if (value.isTensor()) tensors.push_back(value.toTensor());
    if (value.isTensorList()) std::ranges::copy(value.toTensorVector(), std::back_inserter(tensors));
  }
  std::erase_if(tensors, [](const at::Tensor& tensor) { return !tensor.defined() || !tensor.has_storage(); });
  return tensors;
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

}  // namespace

TensorWorkMeter*& TensorWorkMeter::current() {
  thread_local TensorWorkMeter* meter =
      nullptr;  // NOLINT(*-avoid-non-const-global-variables): LibTorch takes no closure
  return meter;
}

TensorWorkMeter::TensorWorkMeter()
    : callback_(at::addThreadLocalCallback(
          at::RecordFunctionCallback(
              [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
                if (current() != nullptr && current()->depth_++ == 0)
                  current()->inputs_ = tensors_among({call.inputs().data(), call.inputs().size()});
                return nullptr;
              },
              [](const at::RecordFunction& call, at::ObserverContext*) {
                if (current() != nullptr && --current()->depth_ == 0)
                  current()->count(call, std::exchange(current()->inputs_, {}));
              })
              .needsInputs(true)
              .needsOutputs(true))) {
  current() = this;
}

TensorWorkMeter::~TensorWorkMeter() {
  at::removeCallback(callback_);
  current() = nullptr;
}

at::Tensor TensorWorkMeter::follow(at::Tensor tensor, int step, TensorWork::Rows rows) {
  followed_[tensor.storage().unsafeGetStorageImpl()] = {tensor, step, rows, std::max<std::int64_t>(1, tensor.size(0))};
  return tensor;
}

std::shared_ptr<void> TensorWorkMeter::pause() {
  ++depth_;
  return {nullptr, [this](void*) { --depth_; }};
}

const TensorWorkMeter::Followed* TensorWorkMeter::find(const at::Tensor& tensor) const {
  const auto found = followed_.find(tensor.storage().unsafeGetStorageImpl());
  return found == followed_.end() ? nullptr : &found->second;
}

void TensorWorkMeter::count(const at::RecordFunction& call, std::span<const at::Tensor> inputs) {
  std::string_view name = call.name();
  if (!name.starts_with("aten::")) return;
  name.remove_prefix(name.find_last_of(':') + 1);
  const bool is_in_place = name.ends_with('_');
  if (is_in_place) name.remove_suffix(1);

  // The rows of the latest step are the fewest, and the others have been cut to those.
  const Followed* latest = nullptr;
  double read = 0;
  double weights = 0;
  for (const at::Tensor& input : inputs) {
    const Followed* own = find(input);
    (own != nullptr ? read : weights) += static_cast<double>(input.numel());
    if (own != nullptr &&
        (latest == nullptr || std::pair(own->step, own->rows) > std::pair(latest->step, latest->rows)))
      latest = own;
  }
  const std::vector<at::Tensor> outputs = tensors_among(call.outputs());
  const auto is_view = [&](const at::Tensor& output) { return find(output) != nullptr && !is_in_place; };
  if (latest == nullptr || outputs.empty() || is_view(outputs.front())) return;

  const Followed like = *latest;
  const auto rows = static_cast<double>(like.count);
  TensorWork work{.rows = like.rows,
                  .flops = is_one_of(name, {"linear", "matmul", "mm", "addmm"}) ? 2 * weights : 0,
                  .read = read / rows,
                  .trains = outputs.front().requires_grad(),
                  .backward_passes = is_one_of(name, {"add", "cat"}) ? 1.0 : 2.0,
                  .is_held = false};
  for (const at::Tensor& output : outputs) {
    if (output.dim() < 2 || output.numel() < like.count) continue;  // as for a sum over the rows
    work.written += static_cast<double>(output.numel()) / rows;
    followed_[output.storage().unsafeGetStorageImpl()] = {output, like.step, like.rows, like.count};
  }
  work_.emplace_back(like.step, work);
}

}  // namespace graft
