#include "runtime/src/exchange/tensor_sum.hpp"

#include <memory>
#include <utility>

namespace graft {

namespace {

using AllReduce =
    std::function<Collectives::Pending(std::span<float>, std::shared_ptr<const void> owner, const Collectives::Gate&)>;

Later<at::Tensor> start_with(Device& device, const Collectives& collectives, const at::Tensor& part,
                             const AllReduce& all_reduce) {
  const at::Tensor sum = part.detach().clone(at::MemoryFormat::Contiguous);
  const std::span values(sum.data_ptr<float>(), sum.numel());
  Gpu* const gpu = device.gpu();
  const std::shared_ptr<float> staged =
      gpu != nullptr && !collectives.takes_device_memory() ? gpu->pinned(sum.numel()) : nullptr;
  const auto owner = std::make_shared<std::pair<at::Tensor, std::shared_ptr<float>>>(sum, staged);
  Collectives::Gate gate;
  if (gpu != nullptr) {
    gpu->await(Queue::kDownloads, Queue::kKernels);
    if (staged) gpu->download(staged.get(), values.data(), values.size_bytes());
    gate = [gpu](Transport::Callback start) { gpu->after(Queue::kDownloads, std::move(start)); };
  }
  return [=, done = all_reduce({staged ? staged.get() : values.data(), values.size()}, owner, gate)] {
    done->wait();
    if (!staged) return owner->first;
    gpu->upload(values.data(), staged.get(), values.size_bytes());
    gpu->await(Queue::kKernels, Queue::kUploads);
    gpu->after(Queue::kUploads, [owner] {});
    return owner->first;
  };
}

}  // namespace

Later<at::Tensor> start_sum(Device& device, Collectives& collectives, const at::Tensor& part) {
  return start_with(device, collectives, part, std::bind_front(&Collectives::all_reduce_urgently, &collectives));
}

Later<at::Tensor> start_gradient_sum(Device& device, Collectives& collectives, const at::Tensor& part,
                                     const std::shared_ptr<float>& residuals) {
  return start_with(
      device, collectives, part,
      [&](std::span<float> values, std::shared_ptr<const void> owner, const Collectives::Gate& gate) {
        return collectives.all_reduce_gradients(
            values, {residuals.get(), residuals ? values.size() : 0},
            std::make_shared<std::pair<decltype(owner), std::shared_ptr<float>>>(std::move(owner), residuals), gate);
      });
}

}  // namespace graft
