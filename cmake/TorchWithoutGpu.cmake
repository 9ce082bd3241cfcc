# A LibTorch that was built for CUDA looks for a GPU unless it is told an architecture, and fails where CMake is too old
# to compile its probe. Graft's own CUDA sources do not use that setting, so any architecture will do.
if(NOT DEFINED TORCH_CUDA_ARCH_LIST AND NOT DEFINED ENV{TORCH_CUDA_ARCH_LIST})
  set(TORCH_CUDA_ARCH_LIST 7.5)
endif()
