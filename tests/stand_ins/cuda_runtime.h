#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "runtime/src/device/gpu/emulated/emulated_gpu.hpp"

/// As much of CUDA's runtime as the adapter for NCCL calls, on an emulated GPU. A stream does nothing until an event in
/// it is awaited, and knows nothing of the GPU's queues.
// NOLINTBEGIN(readability-identifier-naming, *-owning-memory): these are CUDA's names and handles
inline namespace stand_in {

enum cudaError_t : std::uint8_t { cudaSuccess, cudaErrorNotReady };
enum Flag : std::uint8_t {
  cudaMemcpyDefault,
  cudaStreamNonBlocking,
  cudaEventDisableTiming,
  cudaMemPoolAttrReleaseThreshold
};

using Stream = std::vector<std::function<void()>>;
using cudaStream_t = Stream*;
using cudaEvent_t = cudaStream_t*;
using cudaMemPool_t = void*;

inline graft::emulated::EmulatedGpu& current_gpu() {
  return graft::emulated::open_gpu(graft::emulated::current_index());
}

/// Memory of the current GPU, or the host's.
inline std::byte* reach(const void* address, std::size_t bytes) {
  if (graft::emulated::gpu_with(address) == nullptr) return static_cast<std::byte*>(const_cast<void*>(address));
  return current_gpu().memory().resolve(address, bytes, "CUDA");
}

inline const char* cudaGetErrorString(cudaError_t /*status*/) { return ""; }
inline cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* /*pool*/, int /*gpu*/) { return cudaSuccess; }
inline cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, Flag /*name*/, void* /*value*/) {
  return cudaSuccess;
}

inline cudaError_t cudaGetDevice(int* gpu) {
  *gpu = graft::emulated::current_index();
  return cudaSuccess;
}
inline cudaError_t cudaSetDevice(int gpu) {
  graft::emulated::current_index() = gpu;
  return cudaSuccess;
}

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, int /*flags*/) {
  *stream = new Stream;
  return cudaSuccess;
}
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, int /*flags*/) {
  *event = new cudaStream_t();
  return cudaSuccess;
}
inline cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = stream;
  return cudaSuccess;
}
/// As after a network error in one of NCCL's kernels.
inline bool& are_streams_stuck() {
  static bool are = false;
  return are;
}
inline cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (are_streams_stuck()) return cudaErrorNotReady;
  for (const auto& task : *event == nullptr ? Stream() : std::exchange(**event, {})) task();
  return are_streams_stuck() ? cudaErrorNotReady : cudaSuccess;
}

/// CUDA's pool is not LibTorch's, so no queued kernel uses its memory.
inline graft::emulated::Memory& pool() {
  static graft::emulated::Memory memory;
  return memory;
}
inline cudaError_t cudaMallocAsync(void** data, std::size_t bytes, cudaStream_t /*stream*/) {
  *data = pool().allocate(bytes);
  return cudaSuccess;
}
inline cudaError_t cudaFreeAsync(void* data, cudaStream_t stream) {
  stream->emplace_back([data] { pool().release(data); });
  return cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, Flag /*kind*/, cudaStream_t stream) {
  const auto values = [bytes](const void* address) {
    return pool().contains(address) ? pool().resolve(address, bytes, "CUDA") : reach(address, bytes);
  };
  stream->emplace_back([=] { std::copy_n(values(from), bytes, values(to)); });
  return cudaSuccess;
}

}  // namespace stand_in
// NOLINTEND(readability-identifier-naming, *-owning-memory)
