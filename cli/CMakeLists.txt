graft_module(cli
  SOURCES
    command_line.cpp
    commands/bench.cpp commands/commands.cpp commands/doctor.cpp commands/offline_plan.cpp commands/sweep.cpp
    commands/sweep_tables.cpp
    launch/child.cpp launch/launcher.cpp launch/mpirun_line.cpp launch/survey.cpp
  HEADERS command_line.hpp
  PUBLIC graft::models
  PRIVATE graft::comm graft::datasets graft::partition $<BUILD_INTERFACE:CLI11::CLI11>
    $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
graft_prefer_spdlogs_fmt(graft_cli)
target_compile_definitions(graft_cli PRIVATE GRAFT_VERSION="${PROJECT_VERSION}")

add_executable(graft src/main.cpp)
target_link_libraries(graft PRIVATE graft::cli graft_warnings)
install(TARGETS graft)

# Messages name this script, so it stands beside the program.
configure_file(../tools/convert.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/graft-convert COPYONLY)
install(PROGRAMS ../tools/convert.py TYPE BIN RENAME graft-convert)
