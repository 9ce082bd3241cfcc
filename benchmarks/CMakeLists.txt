add_executable(time_kernels EXCLUDE_FROM_ALL time_kernels.cpp)
target_include_directories(time_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(time_kernels PRIVATE graft::datasets graft::partition graft::runtime
  nlohmann_json::nlohmann_json graft_warnings)
add_executable(simulate_profiler EXCLUDE_FROM_ALL simulate_profiler.cpp ../tests/support/simulated_network.cpp)
target_include_directories(simulate_profiler PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(simulate_profiler PRIVATE graft::core nlohmann_json::nlohmann_json graft_warnings)
add_custom_target(benchmarks DEPENDS simulate_profiler time_kernels)
