set(with_torch
  arguments.cpp autograd.cpp block.cpp call_log.cpp check.cpp edge_set.cpp epochs.cpp gradient_sums.cpp tensor_uses.cpp
  job.cpp
  offline_plan.cpp operations.cpp pass_state.cpp predictor.cpp process.cpp registry.cpp session.cpp trace.cpp trainer.cpp
  weights.cpp gpu/gpu_device.cpp gpu/rates.cpp gpu/self_test.cpp)
set(without_torch
  charts.cpp commands.cpp console.cpp doctor.cpp feature_store.cpp hop.cpp launch.cpp metrics.cpp objective.cpp
  predictions.cpp report.cpp results.cpp step_edges.cpp timeline.cpp transfer.cpp wording.cpp
  bench.cpp checkpoint.cpp course.cpp drift.cpp model_room.cpp run_folder.cpp weights_file.cpp
  cpu_device.cpp device_choice.cpp platform.cpp gpu/emulated_gpu.cpp gpu/gpu.cpp)
graft_module(runtime
  SOURCES ${with_torch} ${without_torch}
  HEADERS check.hpp layer.hpp model.hpp session.hpp
  PUBLIC graft::core torch
  PRIVATE graft::comm graft::gloo graft::datasets graft::partition hwy::hwy $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> ${CMAKE_DL_LIBS})
graft_cuda_source(graft_runtime gpu/cuda_gpu.cu OTHERWISE gpu/no_cuda.cpp)
target_compile_definitions(graft_runtime PRIVATE GRAFT_VERSION="${PROJECT_VERSION}")

# Most of the time of a source with LibTorch goes into its headers, so those are read once for a batch, or precompiled.
list(TRANSFORM without_torch PREPEND src/)
list(TRANSFORM with_torch PREPEND src/)
if(GRAFT_UNITY_BUILD)
  set_target_properties(graft_runtime PROPERTIES UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${without_torch} PROPERTIES UNITY_GROUP without_torch)
  set_source_files_properties(${with_torch} PROPERTIES UNITY_GROUP with_torch)
else()
  target_precompile_headers(graft_runtime PRIVATE <torch/nn/modules/linear.h> <torch/csrc/autograd/custom_function.h>)
  set_source_files_properties(${without_torch} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()

# PyTorch's wheel has a copy of fmt among its headers, which must not hide the version that spdlog was built with.
if(TARGET fmt::fmt)
  get_target_property(fmt_include fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/spdlogs_fmt)
  file(CREATE_LINK ${fmt_include}/fmt ${CMAKE_CURRENT_BINARY_DIR}/spdlogs_fmt/fmt SYMBOLIC)
  target_include_directories(graft_runtime SYSTEM BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/spdlogs_fmt)
endif()
# The layout of LibTorch's RecordFunction depends on this macro, and its releases are built with it.
set_source_files_properties(src/tensor_uses.cpp PROPERTIES COMPILE_DEFINITIONS NDEBUG SKIP_PRECOMPILE_HEADERS ON)
