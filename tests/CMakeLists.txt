find_package(GTest REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter)

# Test programs see the modules' private headers too.
function(graft_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} graft_warnings)
  add_dependencies(tests ${name})
endfunction()
add_custom_target(tests)

add_library(test_support STATIC EXCLUDE_FROM_ALL support/random_plans.cpp support/reference.cpp
  support/simulated_network.cpp)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC graft::partition GTest::gmock PRIVATE graft_warnings)

graft_test_program(unit_tests
  SOURCES
    comm/lanes_test.cpp comm/wire_test.cpp
    core/cluster_test.cpp core/config_test.cpp core/host_test.cpp core/kernels_test.cpp core/storage_test.cpp
    core/collective_plan_test.cpp core/edge_kernels_test.cpp core/recorded_keys_test.cpp core/text_test.cpp
    core/ids_test.cpp core/inference_test.cpp core/output_folder_test.cpp core/packing_test.cpp datasets/defaults_test.cpp partition/cost_model_test.cpp
    datasets/advice_test.cpp datasets/encoding_test.cpp datasets/links_test.cpp datasets/types_test.cpp datasets/splits_test.cpp
    datasets/formats_test.cpp datasets/mutation_test.cpp datasets/tables_test.cpp fuzz/read_anything.cpp
    partition/fabric_test.cpp partition/parts_test.cpp partition/plan_property_test.cpp partition/planner_test.cpp
    core/large_data_test.cpp partition/large_plan_test.cpp partition/memory_model_test.cpp partition/search_test.cpp
  LIBRARIES test_support graft::comm graft::datasets GTest::gtest_main hwy::hwy)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ${GRAFT_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 6)
add_test(NAME unit COMMAND unit_tests --gtest_brief=1)

graft_test_program(runtime_tests
  SOURCES runtime/drift_test.cpp runtime/gpu_test.cpp runtime/tensor_uses_test.cpp
  LIBRARIES test_support graft::runtime GTest::gtest_main)
add_test(NAME runtime COMMAND runtime_tests --gtest_brief=1)

graft_test_program(rank_tests
  SOURCES ranks/collectives_test.cpp ranks/control_test.cpp ranks/exchange_test.cpp ranks/main.cpp ranks/planes_test.cpp
    ranks/restriction_test.cpp
  LIBRARIES test_support graft::gloo graft::runtime)
set_target_properties(test_support runtime_tests rank_tests PROPERTIES UNITY_BUILD ${GRAFT_UNITY_BUILD})
foreach(ranks 1 2 3 5)
  add_test(NAME ranks_${ranks}
    COMMAND ${MPIEXEC_EXECUTABLE} -np ${ranks} --oversubscribe --bind-to none $<TARGET_FILE:rank_tests> --gtest_brief=1)
  set_tests_properties(ranks_${ranks} PROPERTIES TIMEOUT 300 ENVIRONMENT "OMP_NUM_THREADS=1;OMPI_MCA_btl=self,vader")
endforeach()

foreach(ranks 2 3)
  add_test(NAME torchrun_${ranks} COMMAND Python::Interpreter -m torch.distributed.run --standalone --local-addr 127.0.0.1
    --nproc-per-node ${ranks} --no-python $<TARGET_FILE:rank_tests> --gtest_brief=1)
  set_tests_properties(torchrun_${ranks} PROPERTIES TIMEOUT 300 ENVIRONMENT OMP_NUM_THREADS=1)
endforeach()

add_library(guest_plugin SHARED EXCLUDE_FROM_ALL guest/plugin.cpp)
target_include_directories(guest_plugin PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(guest_plugin PRIVATE graft::cli graft::comm graft_warnings)
graft_test_program(guest_tests
  SOURCES guest/guest_test.cpp
  LIBRARIES guest_plugin MPI::MPI_CXX spdlog::spdlog torch GTest::gmock)
graft_prefer_spdlogs_fmt(guest_tests)
foreach(ranks 1 3)
  add_test(NAME guest_${ranks}
    COMMAND ${MPIEXEC_EXECUTABLE} -np ${ranks} --oversubscribe --bind-to none $<TARGET_FILE:guest_tests>)
  set_tests_properties(guest_${ranks} PROPERTIES TIMEOUT 300)
endforeach()

add_library(stand_ins OBJECT EXCLUDE_FROM_ALL stand_ins/nccl_adapter.cpp)
target_include_directories(stand_ins BEFORE PRIVATE stand_ins ${PROJECT_SOURCE_DIR})
target_link_libraries(stand_ins PRIVATE graft::comm graft_warnings)
graft_test_program(custom_graft SOURCES models/custom_graft.cpp LIBRARIES graft::cli stand_ins)
graft_test_program(model_tests
  SOURCES models/check_test.cpp models/gradients_test.cpp
  LIBRARIES graft::models graft::comm GTest::gmock GTest::gtest_main)
add_test(NAME models COMMAND model_tests --gtest_brief=1)
set_tests_properties(models PROPERTIES TIMEOUT 300 ENVIRONMENT OMP_NUM_THREADS=1)

foreach(example collectives custom_layer own_loop partitioner residual_gnn)
  add_subdirectory(${PROJECT_SOURCE_DIR}/examples/${example} ${example} EXCLUDE_FROM_ALL)
  target_link_libraries(${example} PRIVATE graft_warnings)
  add_dependencies(tests ${example})
endforeach()
# These share one precompiled header, which halves the time that they take to build.
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  target_precompile_headers(custom_graft PRIVATE <torch/nn/modules/linear.h>)
  foreach(program model_tests custom_layer own_loop residual_gnn)
    target_precompile_headers(${program} REUSE_FROM custom_graft)
  endforeach()
endif()

file(GLOB python_tests CONFIGURE_DEPENDS python/test_*.py)
if(NOT GRAFT_BUILD_PYTHON)
  list(FILTER python_tests EXCLUDE REGEX "/test_package[^/]*$")
endif()
foreach(file ${python_tests})
  cmake_path(GET file STEM name)
  add_test(NAME ${name} COMMAND Python::Interpreter -m pytest -q -rs ${file})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in"
    ENVIRONMENT GRAFT_BUILD=${PROJECT_BINARY_DIR} ENVIRONMENT_MODIFICATION
    "PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY};PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/python")
endforeach()
set_tests_properties(test_planes test_testbed PROPERTIES RUN_SERIAL ON)  # they measure links under CPU quotas

# Every test but these has the label quick, which ./dev test selects. Together those take under 5 minutes on two cores.
get_directory_property(quick_tests TESTS)
list(REMOVE_ITEM quick_tests ranks_3 ranks_5 torchrun_3 test_package_torchrun test_examples test_faults test_gpu test_launch test_layers test_package
  test_package_attach test_package_batches test_package_models test_package_modules test_package_signals test_package_subjects
  test_package_types test_planes test_process test_samples test_testbed)
set_tests_properties(${quick_tests} PROPERTIES LABELS quick)
