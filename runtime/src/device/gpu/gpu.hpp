#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <source_location>
#include <span>
#include <string>
#include <vector>

#include "core/src/util/archive.hpp"
#include "runtime/src/device/gpu/jobs.hpp"
#include "runtime/src/device/gpu/sum_tuner.hpp"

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

/// A GPU works through each of these in order, and through the three at once. LibTorch's work is among the kernels.
enum class Queue : std::uint8_t { kKernels, kUploads, kDownloads };
inline constexpr std::array kQueues{Queue::kKernels, Queue::kUploads, Queue::kDownloads};

/// What Graft needs of a GPU besides LibTorch's memory and products. Only `wait` blocks. It lives as long as the
/// process. The thread that computes uses the queue of kernels, and any thread the others.
class Gpu {
 public:
  /// An emulated GPU can leave out the synchronisation of one line, to show that the tests need it.
  using Site = std::source_location;

  Gpu() = default;
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  virtual ~Gpu() = default;

  /// Makes it the calling thread's GPU, for other libraries.
  virtual void enter() = 0;
  virtual double free_bytes() = 0;
  virtual void run(const gpu::Job& job) = 0;

  /// The host's side of each is `pinned`.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  /// What is put into `later` from now on starts when all that is in `earlier` so far is done.
  void await(Queue later, Queue earlier, const Site& site = Site::current());
  /// Runs `done` on another thread when all that is in the queue so far is done. A queue's callbacks keep their order.
  void after(Queue queue, std::function<void()> done, const Site& site = Site::current());
  /// Returns when all work and callbacks so far are done.
  void wait();

  /// Host memory that copies run from and to without the processor. Pinning is slow, so blocks are used again.
  std::shared_ptr<float> pinned(std::int64_t count);
  /// Some of its memory, as a library that takes a GPU's memory is to be given it.
  virtual std::span<std::byte> for_library(std::span<std::byte> memory) { return memory; }

  SumTuner& sums() { return sums_; }

 private:
  virtual void order(Queue later, Queue earlier) = 0;
  virtual void call_back(Queue queue, std::function<void()> done) = 0;
  virtual bool leaves_out(const Site& /*site*/) const { return false; }
  virtual float* pin(std::size_t count) = 0;
  virtual void note_unused(std::span<float> /*pinned*/) {}

  std::mutex mutex_;
  std::multimap<std::size_t, float*> unused_;
  SumTuner sums_;
};

/// The GPUs of this host. With GRAFT_EMULATE_GPUS=N in the environment, so many that the processor stands in for.
std::vector<GpuInfo> list_gpus();

// A build without CUDA has stubs for these.
std::vector<GpuInfo> list_cuda_gpus();
/// `kernels` gives the cudaStream_t on which LibTorch works for the calling thread.
std::unique_ptr<Gpu> make_cuda_gpu(int index, std::function<void*()> kernels);
/// Empty in a build without CUDA.
std::string cuda_version();

}  // namespace graft
