#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include "runtime/src/device/device.hpp"

/// Between LibTorch's tensors and the kernels' matrices.
namespace graft {

inline at::Device torch_device(const Device& device) {
  const GpuInfo* gpu = device.gpu_info();
  if (gpu == nullptr) return at::kCPU;
  return {gpu->emulated ? at::kPrivateUse1 : at::kCUDA, static_cast<at::DeviceIndex>(gpu->index)};
}

inline at::TensorOptions floats_on(const Device& device) { return at::dtype(at::kFloat).device(torch_device(device)); }

c10::Allocator& pool_allocator();

/// On the processor its memory is the pool's, whichever allocator the process has.
at::Tensor new_matrix(const Device& device, std::int64_t rows, std::int64_t width);

/// A view of a contiguous tensor; empty for an undefined one.
inline Matrix matrix_of(const at::Tensor& tensor) {
  return tensor.defined() ? Matrix{tensor.data_ptr<float>(), tensor.size(0), tensor.size(1)} : Matrix{};
}

/// Room for a bit for each value of such a matrix.
inline at::Tensor new_bits(const Device& device, std::int64_t rows, std::int64_t width) {
  return new_matrix(device, rows, words_for(width));
}

/// A view of a tensor from `new_bits`; empty for an undefined one.
inline BitMatrix bits_of(const at::Tensor& tensor) {
  return tensor.defined() ? BitMatrix{static_cast<std::uint32_t*>(tensor.data_ptr()), tensor.size(0), tensor.size(1)}
                          : BitMatrix{};
}

bool has_finite_values(const at::Tensor& tensor);

/// A copy on the host, in float32.
inline std::vector<float> values_of(const at::Tensor& tensor) {
  const at::Tensor values = tensor.detach().to(at::kCPU, at::kFloat).contiguous();
  return {values.data_ptr<float>(), values.data_ptr<float>() + values.numel()};
}

/// A view of a matrix in the device's memory.
inline at::Tensor tensor_of(const Device& device, ConstMatrix matrix) {
  if (matrix.values().empty()) return new_matrix(device, matrix.rows, matrix.width);
  return at::for_blob(const_cast<float*>(matrix.data), {matrix.rows, matrix.width})
      .options(floats_on(device))
      .target_device(torch_device(device))
      .make_tensor();
}

/// As int64.
at::Tensor positions_on(const Device& device, std::span<const Index> positions);

}  // namespace graft
