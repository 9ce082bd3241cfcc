#pragma once

// Include before Highway. The kernels keep arrays of vectors in registers, which the scalable instruction sets do not
// allow, and gain nothing from the variants of AVX-512 beyond the first.
#define HWY_DISABLED_TARGETS                                                                              \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_SVE | HWY_SVE2 | \
   HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

#define GRAFT_UNROLL _Pragma("GCC unroll 24")
