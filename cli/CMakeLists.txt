graft_module(cli
  SOURCES command_line.cpp
  PUBLIC graft::models
  PRIVATE graft::datasets CLI11::CLI11)
target_compile_definitions(graft_cli PRIVATE GRAFT_VERSION="${PROJECT_VERSION}")

add_executable(graft src/main.cpp)
target_link_libraries(graft PRIVATE graft::cli graft_warnings)
install(TARGETS graft)
