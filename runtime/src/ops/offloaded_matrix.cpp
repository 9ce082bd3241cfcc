#include "runtime/src/ops/offloaded_matrix.hpp"

#include "runtime/src/device/tensors.hpp"

namespace graft {

OffloadedMatrix::OffloadedMatrix(const Device& device, const at::Tensor& matrix)
    : device_(&device), rows_(matrix.size(0)), width_(matrix.size(1)) {
  if (device.gpu() != nullptr) {
    on_host_ = matrix.to(at::kCPU);
    return;
  }
  in_file_ = std::make_unique<Spool>("what plan.offload moves out of memory");
  in_file_->append(std::as_bytes(matrix_of(matrix).values()));
}

at::Tensor OffloadedMatrix::restore() const {
  if (!in_file_) return on_host_.to(torch_device(*device_));
  at::Tensor matrix = new_matrix(*device_, rows_, width_);
  in_file_->read(0, std::as_writable_bytes(matrix_of(matrix).values()));
  return matrix;
}

}  // namespace graft
