#pragma once

#include <memory>
#include <span>

#include "core/src/kernels/packing.hpp"
#include "core/src/util/buffer.hpp"
#include "partition/src/plan/shard.hpp"
#include "runtime/src/device/device.hpp"
#include "runtime/src/device/gpu/gpu.hpp"

namespace graft {

/// Rows that are sent or received. The kernels work on them in the device's memory. If they are *staged*, the transport
/// works on a copy in pinned memory. Those that are packed have room for that form too.
class RowBuffer {
 public:
  /// `format` is for the messages that are packed, if `packs` says that there are any.
  RowBuffer(Device& device, Index rows, std::int64_t width, bool staged, bool packs, const RowFormat& format)
      : rows_(rows),
        width_(width),
        gpu_(device.gpu()),
        staged_(staged),
        on_device_(device.allocate(rows * width)),
        on_wire_(staged ? gpu_->pinned(rows * width) : on_device_),
        packed_(packs ? make_buffer<std::byte>(rows * most_packed_bytes(width)) : nullptr),
        format_(format) {}

  Matrix on_device() const { return {on_device_.get(), rows_, width_}; }
  Matrix on_wire() const { return {on_wire_.get(), rows_, width_}; }

  /// Where a message's bytes lie, or may come to lie.
  std::span<std::byte> room_for(const Message& rows) const {
    const auto row_bytes = static_cast<std::size_t>(most_packed_bytes(width_));
    if (rows.packing != Packing::none) return {packed_.get() + (rows.first * row_bytes), rows.rows * row_bytes};
    const std::span bytes = std::as_writable_bytes(part(on_wire_.get(), rows));
    return gpu_ == nullptr || staged_ ? bytes : gpu_->for_library(bytes);
  }

  /// Returns the bytes to send.
  std::span<std::byte> pack(const Message& rows) const {
    const std::span room = room_for(rows);
    if (rows.packing == Packing::none) return room;
    return room.first(pack_rows(format_of(rows), on_wire(), rows.first, rows.rows, room.data()));
  }

  void unpack(const Message& rows) const {
    if (rows.packing != Packing::none)
      unpack_rows(format_of(rows), room_for(rows).data(), rows.first, rows.rows, on_wire());
  }

  /// These two start a copy, if the rows are staged.
  void copy_to_wire(const Message& rows) const { copy(&Gpu::download, on_wire_.get(), on_device_.get(), rows); }
  void copy_to_device(const Message& rows) const { copy(&Gpu::upload, on_device_.get(), on_wire_.get(), rows); }

 private:
  RowFormat format_of(const Message& rows) const {
    RowFormat format = format_;
    if (rows.packing != Packing::compressed) format.compression = Compression::none;
    return format;
  }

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
  Buffer<std::byte> packed_;
  RowFormat format_;
};

}  // namespace graft
