# Graft's CUDA sources include nothing of LibTorch, so they compile quickly, and with flags of their own.
if(GRAFT_CUDA)
  # Turing to Hopper, and PTX for later ones.
  set(GRAFT_CUDA_ARCHITECTURES 75-real 80-real 86-real 89-real 90 CACHE STRING "The GPUs to compile for")
  if(NOT DEFINED CMAKE_CUDA_HOST_COMPILER)
    set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
  endif()
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)  # the one that LibTorch has
  enable_language(CUDA)
  set(graft_cuda_flags "${CMAKE_CUDA_FLAGS}")  # before LibTorch adds its own
  find_package(CUDAToolkit REQUIRED)
  find_package(NCCL REQUIRED)
  add_custom_target(cuda_sources)
endif()

# graft_cuda_source(TARGET SOURCE OTHERWISE STUB [LIBRARIES ...]): adds SOURCE in a build for CUDA, and else STUB.
macro(graft_cuda_source target source)
  cmake_parse_arguments(arg "" OTHERWISE LIBRARIES ${ARGN})
  if(GRAFT_CUDA)
    set(CMAKE_CUDA_FLAGS "${graft_cuda_flags}")
    add_library(${target}_cuda OBJECT src/${source})
    set_target_properties(${target}_cuda PROPERTIES
      POSITION_INDEPENDENT_CODE ON CUDA_STANDARD 20 CUDA_ARCHITECTURES "${GRAFT_CUDA_ARCHITECTURES}")
    target_compile_options(${target}_cuda PRIVATE
      --expt-relaxed-constexpr -lineinfo --Werror=cross-execution-space-call
      --diag-suppress=554)  # a view of constants has a conversion to itself
    target_include_directories(${target}_cuda PRIVATE include ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/core/include)
    target_link_libraries(${target}_cuda PRIVATE ${arg_LIBRARIES})
    add_dependencies(cuda_sources ${target}_cuda)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_cuda>)
    target_link_libraries(${target} PRIVATE CUDA::cudart ${arg_LIBRARIES})
  else()
    target_sources(${target} PRIVATE src/${arg_OTHERWISE})
    set_source_files_properties(src/${arg_OTHERWISE} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  endif()
endmacro()
