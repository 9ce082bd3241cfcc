#include <stdexcept>

#include "runtime/src/device/gpu/gpu.hpp"

namespace graft {

std::vector<GpuInfo> list_cuda_gpus() { return {}; }

std::unique_ptr<Gpu> make_cuda_gpu(int /*index*/, std::function<void*()> /*kernels*/) {  // NOLINT(*-value-param)
  throw std::logic_error("this build has no CUDA");
}

std::string cuda_version() { return ""; }

}  // namespace graft
