#pragma once

#include <ATen/core/Tensor.h>

#include <memory>

#include "core/src/io/byte_source.hpp"
#include "runtime/src/device/device.hpp"

namespace graft {

/// A copy of a matrix outside its device's memory: for a GPU in the host's, and for the processor in a temporary file.
class OffloadedMatrix {
 public:
  OffloadedMatrix(const Device& device, const at::Tensor& matrix);

  at::Tensor restore() const;

 private:
  const Device* device_;
  std::int64_t rows_;
  std::int64_t width_;
  at::Tensor on_host_;
  std::unique_ptr<Spool> in_file_;
};

}  // namespace graft
