#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/src/util/archive.hpp"
#include "runtime/src/device/gpu/jobs.hpp"

namespace graft {

/// A GPU as a process sees it.
struct GpuInfo {
  int index = 0;
  std::string id;  // the same in every process
  std::string name;
  std::string fault;  // why this build cannot drive it, and the remedy; empty if it can
  bool emulated = false;
};

void fields(auto& archive, MaybeConst<GpuInfo> auto& self) {
  archive(self.index, self.id, self.name, self.fault, self.emulated);
}

/// What Graft needs of a GPU besides LibTorch's memory and products: a queue of kernels, which it shares with LibTorch,
/// and a queue of copies. Only `wait` blocks. Any thread may call it, and it lives as long as the process.
class Gpu {
 public:
  Gpu() = default;
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  virtual ~Gpu() = default;

  /// Makes it the calling thread's GPU, for other libraries.
  virtual void enter() = 0;
  virtual double free_bytes() = 0;
  virtual void run(const gpu::Job& job) = 0;

  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  /// Later copies, and callbacks, start when the kernels so far are done.
  virtual void copies_await_kernels() = 0;
  virtual void kernels_await_copies() = 0;
  /// Runs `done` on another thread when the copies so far are done. Callbacks keep their order.
  virtual void after_copies(std::function<void()> done) = 0;

  /// Returns when all kernels, copies and callbacks so far are done.
  void wait();
  /// Host memory that copies run from and to without the processor. Pinning is slow, so blocks are used again.
  std::shared_ptr<float> pinned(std::int64_t count);

 private:
  virtual float* pin(std::size_t count) = 0;

  std::mutex mutex_;
  std::multimap<std::size_t, float*> unused_;
};

/// The GPUs of this host. With GRAFT_EMULATE_GPUS=N in the environment, so many that the processor stands in for.
std::vector<GpuInfo> list_gpus();
Gpu& open_gpu(const GpuInfo& info);

// Behind those two. A build without CUDA has stubs for the first three.
std::vector<GpuInfo> list_cuda_gpus();
std::unique_ptr<Gpu> make_cuda_gpu(int index);
/// Empty in a build without CUDA.
std::string cuda_version();
std::unique_ptr<Gpu> make_emulated_gpu();

}  // namespace graft
