#include "runtime/src/device/gpu/gpu.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <latch>

#include "core/src/util/text.hpp"

namespace graft {

void Gpu::await(Queue later, Queue earlier, const Site& site) {
  if (!leaves_out(site)) order(later, earlier);
}

void Gpu::after(Queue queue, std::function<void()> done, const Site& site) {
  if (leaves_out(site)) return done();
  call_back(queue, std::move(done));
}

void Gpu::wait() {
  const auto done = std::make_shared<std::latch>(kQueues.size());
  for (const Queue queue : kQueues) call_back(queue, [done] { done->count_down(); });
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
            note_unused({data, size});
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

}  // namespace graft
