#pragma once

#include <functional>
#include <string>

namespace graft {

struct KernelRates {
  double dense_flops = 0;      // a second
  double aggregate_bytes = 0;  // a second, of source rows summed
};

/// The instruction set that the kernels use on this processor.
std::string instruction_set();

/// Times the training kernels by the wall clock for about `seconds`, on this process's threads. `start_together` is
/// called when all is ready, so that ranks which compete for a processor are timed while they do.
KernelRates measure_kernel_rates(double seconds, const std::function<void()>& start_together);

}  // namespace graft
