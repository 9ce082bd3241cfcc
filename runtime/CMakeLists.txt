graft_module(runtime
  SOURCES
    autograd.cpp block.cpp commands.cpp console.cpp feature_store.cpp hop.cpp job.cpp operations.cpp
    pass_state.cpp process.cpp registry.cpp results.cpp trace.cpp trainer.cpp transfer.cpp weights.cpp
  PUBLIC graft::core ${TORCH_LIBRARIES}
  PRIVATE graft::comm graft::datasets graft::partition hwy::hwy nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_precompile_headers(graft_runtime PRIVATE <torch/nn/modules/linear.h> <torch/csrc/autograd/custom_function.h>)
set_source_files_properties(
  src/console.cpp src/feature_store.cpp src/hop.cpp src/results.cpp src/transfer.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
