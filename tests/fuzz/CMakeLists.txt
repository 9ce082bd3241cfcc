add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp read_anything.cpp)
target_include_directories(fuzzer PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzzer PRIVATE graft::datasets graft_warnings)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
