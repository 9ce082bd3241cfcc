#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "core/src/util/worker.hpp"
#include "runtime/src/device/gpu/emulated/memory.hpp"
#include "runtime/src/device/gpu/emulated/queues.hpp"
#include "runtime/src/device/gpu/gpu.hpp"

/// A GPU that the processor stands in for. It is for tests, so it does all that a GPU may do to show up a wrong
/// assumption.
namespace graft::emulated {

/// Work runs as late as its queue and the synchronisations allow, callbacks come late, and a kernel's threads run
/// backwards. Memory that is new or freed, the pinned too, is filled with NaN.
///
/// A missing synchronisation shows only if one side hurries while the other lags, so the GPUs take turns: in the first
/// of each three the uploads start at once, in the second the kernels, and in the third the downloads.
class EmulatedGpu final : public Gpu {
 public:
  explicit EmulatedGpu(int index);

  void enter() override;
  double free_bytes() override;
  void run(const gpu::Job& job) override;
  void upload(void* to, const void* from, std::size_t bytes) override;
  void download(void* to, const void* from, std::size_t bytes) override;
  /// It stands in for a CUDA-aware library, which reads and writes at once and regardless of the queues.
  std::span<std::byte> for_library(std::span<std::byte> memory) override;

  // For LibTorch.
  void* allocate(std::size_t bytes);
  void release(void* address);
  Memory& memory() { return memory_; }
  void add(Queue queue, std::function<void()> task);
  void finish(Queue queue) { queues_.run_to(queues_.mark(queue)); }

 private:
  void order(Queue later, Queue earlier) override;
  void call_back(Queue queue, std::function<void()> done) override;
  bool leaves_out(const Site& site) const override;
  float* pin(std::size_t count) override;
  void note_unused(std::span<float> pinned) override;

  void poison(const void* address);
  void require_pinned(const void* address, std::size_t bytes);

  int index_;
  std::string left_out_;  // FILE:LINE, from GRAFT_EMULATE_WITHOUT
  Memory memory_;
  Queues queues_;
  std::mutex pinning_;
  std::map<const void*, std::vector<float>> pinned_;
  std::array<Worker, kQueues.size()> callbacks_;
};

/// It lives as long as the process, and LibTorch knows it as the device emulated:INDEX.
EmulatedGpu& open_gpu(int index);
/// The one that has this memory; null if the memory is the host's.
EmulatedGpu* gpu_with(const void* address);
/// The number of the one that this thread has entered.
int& current_index();

}  // namespace graft::emulated
