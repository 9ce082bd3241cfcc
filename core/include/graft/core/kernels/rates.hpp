#pragma once

namespace graft {

struct KernelRates {
  double dense_flops = 0;      // a second
  double aggregate_bytes = 0;  // a second, of source rows summed
};

/// Times the training kernels by the wall clock for about `seconds`, on this process's threads.
KernelRates measure_kernel_rates(double seconds);

}  // namespace graft
