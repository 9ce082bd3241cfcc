#include "runtime/src/device/gpu/gpu.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <latch>

#include "core/src/util/text.hpp"

namespace graft {

void Gpu::wait() {
  const auto done = std::make_shared<std::latch>(1);
  copies_await_kernels();
  after_copies([done] { done->count_down(); });
  done->wait();
}

std::shared_ptr<float> Gpu::pinned(std::int64_t count) {
  // Sizes are rounded up to an eighth of a power of two, so that a few classes serve all.
  const std::size_t unit = std::max<std::size_t>(1024, std::bit_ceil<std::size_t>(count) / 8);
  const std::size_t size = ((count / unit) + 1) * unit;
  std::unique_lock lock(mutex_);
  const auto block = unused_.extract(size);
  lock.unlock();
  return {block ? block.mapped() : pin(size), [this, size](float* data) {
            const std::scoped_lock returning(mutex_);
            unused_.emplace(size, data);
          }};
}

std::vector<GpuInfo> list_gpus() {
  constexpr std::int64_t kMostEmulated = 64;
  const char* emulated = secure_getenv("GRAFT_EMULATE_GPUS");
  if (emulated == nullptr) return list_cuda_gpus();
  std::vector<GpuInfo> gpus(std::clamp<std::int64_t>(parse_integer(emulated).value_or(0), 0, kMostEmulated));
  for (int index = 0; index < count_of(gpus); ++index)
    gpus[index] = {.index = index,
                   .id = "emulated-" + std::to_string(index),
                   .name = "emulated GPU",
                   .fault = "",
                   .emulated = true};
  return gpus;
}

Gpu& open_gpu(const GpuInfo& info) {
  // Never destroyed: at exit, CUDA may be unloaded first.
  static auto* const opened = new std::map<std::string, std::unique_ptr<Gpu>>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<Gpu>& gpu = (*opened)[info.id];
  if (!gpu) gpu = info.emulated ? make_emulated_gpu() : make_cuda_gpu(info.index);
  return *gpu;
}

}  // namespace graft
