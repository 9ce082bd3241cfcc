#pragma once

#include <hwy/base.h>

#include <algorithm>
#include <memory>

#include "core/src/util/buffer.hpp"
#include "partition/src/plan/shard.hpp"
#include "runtime/src/device/device.hpp"

namespace graft {

/// Rows that are sent or received. The kernels work on them in the device's memory. If they are *staged*, the transport
/// works on a copy in pinned memory. Those that travel as bfloat16 have a half-width copy too.
class RowBuffer {
 public:
  RowBuffer(Device& device, Index rows, std::int64_t width, bool staged, bool compress)
      : rows_(rows),
        width_(width),
        gpu_(device.gpu()),
        staged_(staged),
        on_device_(device.allocate(rows * width)),
        on_wire_(staged ? gpu_->pinned(rows * width) : on_device_),
        halves_(compress ? make_buffer<hwy::bfloat16_t>(rows * width) : nullptr) {}

  Matrix on_device() const { return {on_device_.get(), rows_, width_}; }
  Matrix on_wire() const { return {on_wire_.get(), rows_, width_}; }

  std::span<std::byte> wire_bytes(const Message& rows) const {
    if (is_compressed(rows)) return std::as_writable_bytes(part(halves_.get(), rows));
    const std::span bytes = std::as_writable_bytes(part(on_wire_.get(), rows));
    return gpu_ == nullptr || staged_ ? bytes : gpu_->for_library(bytes);
  }

  void encode(const Message& rows) const {
    if (is_compressed(rows))
      std::ranges::transform(part(on_wire_.get(), rows), part(halves_.get(), rows).begin(), hwy::BF16FromF32);
  }

  void decode(const Message& rows) const {
    if (is_compressed(rows))
      std::ranges::transform(part(halves_.get(), rows), part(on_wire_.get(), rows).begin(), hwy::F32FromBF16);
  }

  /// These two start a copy, if the rows are staged.
  void copy_to_wire(const Message& rows) const { copy(&Gpu::download, on_wire_.get(), on_device_.get(), rows); }
  void copy_to_device(const Message& rows) const { copy(&Gpu::upload, on_device_.get(), on_wire_.get(), rows); }

 private:
  bool is_compressed(const Message& rows) const { return halves_ && rows.slow; }

  template <class T>
  std::span<T> part(T* values, const Message& rows) const {
    return {values + (rows.first * width_), static_cast<std::size_t>(rows.rows * width_)};
  }

  void copy(decltype(&Gpu::upload) direction, float* to, const float* from, const Message& rows) const {
    if (staged_) (gpu_->*direction)(part(to, rows).data(), part(from, rows).data(), part(to, rows).size_bytes());
  }

  Index rows_;
  std::int64_t width_;
  Gpu* gpu_;
  bool staged_;
  std::shared_ptr<float> on_device_;
  std::shared_ptr<float> on_wire_;
  Buffer<hwy::bfloat16_t> halves_;
};

}  // namespace graft
