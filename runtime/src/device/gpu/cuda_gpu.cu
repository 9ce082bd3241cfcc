#include <cuda_runtime.h>

#include <algorithm>
#include <stdexcept>

#include "core/src/util/worker.hpp"
#include "runtime/src/device/gpu/gpu.hpp"
#include "runtime/src/device/gpu/kernels.hpp"

namespace graft {
namespace {

constexpr int kLeastCapability = 75;  // Turing
constexpr int kThreadsPerBlock = 128;
constexpr std::int64_t kMostBlocks = 1 << 30;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  const std::string cause = cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation)
    throw std::runtime_error("the GPU, or pinned memory, is full; stop other programs on it, or add ranks");
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion) {
    throw std::runtime_error("this build has no code that the GPU runs (" + cause +
                             "); update the driver, or add the GPU to GRAFT_CUDA_ARCHITECTURES");
  }
  throw std::runtime_error("CUDA failed (" + cause + "); run graft doctor, or set device=cpu");
}

template <class Kernel>
__global__ void __launch_bounds__(kThreadsPerBlock)
    run_threads(const __grid_constant__ Kernel kernel, std::int64_t threads) {
  const std::int64_t stride = std::int64_t{gridDim.x} * kThreadsPerBlock;
  for (std::int64_t thread = (std::int64_t{blockIdx.x} * kThreadsPerBlock) + threadIdx.x; thread < threads;
       thread += stride)
    kernel(thread);
}

struct Launch {
  cudaStream_t stream;

  template <class Kernel>
  void operator()(const Kernel& kernel) const {
    const std::int64_t threads = kernel.threads();
    if (threads == 0) return;
    const std::int64_t blocks = std::min(kMostBlocks, (threads + kThreadsPerBlock - 1) / kThreadsPerBlock);
    run_threads<<<static_cast<unsigned>(blocks), kThreadsPerBlock, 0, stream>>>(kernel, threads);
    check(cudaGetLastError());
  }
};

using Event = std::shared_ptr<CUevent_st>;

/// CUDA keeps an event until the work before it is done, so it may be destroyed as soon as nothing new waits for it.
Event record(cudaStream_t stream) {
  cudaEvent_t raw = nullptr;
  check(cudaEventCreateWithFlags(&raw, cudaEventDisableTiming | cudaEventBlockingSync));
  Event event(raw, cudaEventDestroy);
  check(cudaEventRecord(raw, stream));
  return event;
}

class CudaGpu final : public Gpu {
 public:
  CudaGpu(int index, std::function<void*()> kernels) : index_(index), kernels_(std::move(kernels)) {
    enter();
    for (cudaStream_t* stream : {&uploads_, &downloads_})
      check(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
  }

  void enter() override { check(cudaSetDevice(index_)); }

  double free_bytes() override {
    enter();
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total));
    return static_cast<double>(free);
  }

  void run(const gpu::Job& job) override {
    enter();
    gpu::launch_kernels(job, Launch{stream_of(Queue::kKernels)});
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    enter();
    if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, uploads_));
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    enter();
    if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, downloads_));
  }

 private:
  cudaStream_t stream_of(Queue queue) const {
    if (queue == Queue::kKernels) return static_cast<cudaStream_t>(kernels_());
    return queue == Queue::kUploads ? uploads_ : downloads_;
  }

  void order(Queue later, Queue earlier) override {
    enter();
    check(cudaStreamWaitEvent(stream_of(later), record(stream_of(earlier)).get()));
  }

  /// On a thread of its own, because CUDA's host functions may not call CUDA, as freeing a tensor may.
  void call_back(Queue queue, std::function<void()> done) override {
    enter();
    callbacks_[static_cast<int>(queue)].post([this, event = record(stream_of(queue)), callback = std::move(done)] {
      // A kernel's fault stays, and the next call on another thread reports it.
      cudaSetDevice(index_);
      cudaEventSynchronize(event.get());
      callback();
    });
  }

  float* pin(std::size_t count) override {
    enter();
    void* data = nullptr;
    check(cudaHostAlloc(&data, count * sizeof(float), cudaHostAllocPortable));
    return static_cast<float*>(data);
  }

  int index_;
  std::function<void*()> kernels_;
  cudaStream_t uploads_ = nullptr;
  cudaStream_t downloads_ = nullptr;
  std::array<Worker, kQueues.size()> callbacks_;
};

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace

std::vector<GpuInfo> list_cuda_gpus() {
  int driver = 0;
  int count = 0;
  cudaDriverGetVersion(&driver);
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (driver == 0 || status == cudaErrorNoDevice) return {};
  if (status != cudaSuccess) {
    return {{.name = "GPU",
             .fault = std::string(cudaGetErrorString(status)) + "; this build needs a driver for " + cuda_version() +
                      ", and the host's is for " + version_text(driver) + ". Update or reload it"}};
  }
  std::vector<GpuInfo> gpus;
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, index));
    GpuInfo gpu{index, std::string(properties.uuid.bytes, sizeof properties.uuid.bytes), properties.name};
    if ((10 * properties.major) + properties.minor < kLeastCapability) {
      gpu.fault = "its compute capability is " + std::to_string(properties.major) + "." +
                  std::to_string(properties.minor) + ", and Graft needs 7.5. Use a newer GPU";
    }
    gpus.push_back(gpu);
  }
  return gpus;
}

std::unique_ptr<Gpu> make_cuda_gpu(int index, std::function<void*()> kernels) {
  return std::make_unique<CudaGpu>(index, std::move(kernels));
}

std::string cuda_version() { return "CUDA " + version_text(CUDART_VERSION); }

}  // namespace graft
