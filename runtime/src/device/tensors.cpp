#include "runtime/src/device/tensors.hpp"

#include <ATen/EmptyTensor.h>
#include <c10/core/Allocator.h>

#include <cmath>

#include "core/src/util/buffer.hpp"

namespace graft {
namespace {

class PoolAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    void* data = pool_allocate(bytes);
    return {data, data, &pool_release, c10::DeviceType::CPU};
  }
  c10::DeleterFnPtr raw_deleter() const override { return &pool_release; }
  void copy_data(void* to, const void* from, std::size_t bytes) const override { default_copy_data(to, from, bytes); }
};

}  // namespace

c10::Allocator& pool_allocator() {
  static PoolAllocator allocator;
  return allocator;
}

bool has_finite_values(const at::Tensor& tensor) {
  // A sum is quick, and is finite unless a value is not or they overflow together.
  const at::Tensor values = tensor.detach();
  return std::isfinite(values.sum().item<double>()) || values.isfinite().all().item<bool>();
}

at::Tensor new_matrix(const Device& device, std::int64_t rows, std::int64_t width) {
  if (device.gpu() != nullptr) return at::empty({rows, width}, floats_on(device));
  return at::Tensor(at::detail::empty_generic({rows, width}, &pool_allocator(),
                                              c10::DispatchKeySet(c10::DispatchKey::CPU), at::kFloat, std::nullopt));
}

at::Tensor positions_on(const Device& device, std::span<const Index> positions) {
  return at::tensor(at::ArrayRef<Index>(positions.data(), positions.size()), at::kInt)
      .to(at::kLong)
      .to(torch_device(device));
}

}  // namespace graft
