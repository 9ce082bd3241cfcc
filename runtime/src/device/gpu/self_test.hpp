#pragma once

#include <string>
#include <vector>

#include "runtime/src/device/device.hpp"

namespace graft {

/// Runs every kernel on `device` and on the processor, and returns a line for each that differs, or that gives other
/// bits when it runs again. The short form takes milliseconds. The thorough one has more widths and, where there is
/// memory for it, a matrix of over 2^31 values.
std::vector<std::string> test_kernels(Device& device, bool thorough);

}  // namespace graft
