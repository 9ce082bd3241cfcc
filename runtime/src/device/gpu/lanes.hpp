#pragma once

#include <cstdint>

#include "core/src/kernels/matrix.hpp"

/// The kernels are compiled twice: by nvcc for GPUs, and as plain C++ that runs their threads one after another.
#ifdef __CUDACC__
#define GRAFT_KERNEL __host__ __device__ __forceinline__
#else
#define GRAFT_KERNEL inline
#endif

#ifdef __CUDA_ARCH__
#define GRAFT_UNROLLED _Pragma("unroll")
#else
#define GRAFT_UNROLLED
#endif

namespace graft::gpu {

/// The neighbouring columns that one thread works on. Their alignment makes a load or a store one instruction.
template <int kLanes>
struct alignas(kLanes * sizeof(float)) Lanes {
  float at[kLanes];

  template <class Value>
  GRAFT_KERNEL static Lanes of(const Value& value) {
    Lanes result{};
    GRAFT_UNROLLED
    for (int lane = 0; lane < kLanes; ++lane) result.at[lane] = value(lane);
    return result;
  }
  GRAFT_KERNEL static Lanes load(const float* from) { return *reinterpret_cast<const Lanes*>(from); }
  /// nvcc would store a struct of floats one by one.
  GRAFT_KERNEL void store(float* to) const {
#ifdef __CUDA_ARCH__
    if constexpr (kLanes == 4) return __stwb(reinterpret_cast<float4*>(to), make_float4(at[0], at[1], at[2], at[3]));
    if constexpr (kLanes == 2) return __stwb(reinterpret_cast<float2*>(to), make_float2(at[0], at[1]));
#endif
    *reinterpret_cast<Lanes*>(to) = *this;
  }
  GRAFT_KERNEL float operator[](int lane) const { return at[lane]; }
};

/// Where a thread works: a row, and the first of its columns.
struct Cell {
  std::int64_t row;
  std::int64_t column;

  template <class T>
  GRAFT_KERNEL T* in(MatrixView<T> matrix) const {
    return matrix.data + (row * matrix.width) + column;
  }
};

/// Neighbouring threads get neighbouring columns, so a warp reads whole rows.
template <int kLanes>
GRAFT_KERNEL Cell cell_of(std::int64_t thread, std::int64_t width) {
  const std::int64_t threads_per_row = width / kLanes;
  const std::int64_t row = thread / threads_per_row;
  return {row, (thread - (row * threads_per_row)) * kLanes};
}

/// The most lanes that `width` and the addresses of the arrays allow.
inline int lanes_for(std::int64_t width, const auto*... arrays) {
  const std::uintptr_t bits = ((width * sizeof(float)) | ... | reinterpret_cast<std::uintptr_t>(arrays));
  return bits % 16 == 0 ? 4 : (bits % 8 == 0 ? 2 : 1);
}

}  // namespace graft::gpu
