find_package(pybind11 CONFIG REQUIRED)
find_library(TORCH_PYTHON_LIBRARY torch_python HINTS ${TORCH_INSTALL_PREFIX}/lib REQUIRED)

Python_add_library(python_package MODULE WITH_SOABI
  src/adapters.cpp src/check.cpp src/connection.cpp src/jobs.cpp src/log_redirection.cpp src/module.cpp
  src/on_demand.cpp src/passes.cpp)
set(package ${CMAKE_CURRENT_BINARY_DIR}/graft)
set_target_properties(python_package PROPERTIES OUTPUT_NAME _engine LIBRARY_OUTPUT_DIRECTORY ${package}
  CXX_VISIBILITY_PRESET hidden UNITY_BUILD ${GRAFT_UNITY_BUILD})
target_include_directories(python_package PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(python_package PRIVATE GRAFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(python_package
  PRIVATE graft::cli graft::comm graft::gloo graft::datasets graft::partition pybind11::headers ${TORCH_PYTHON_LIBRARY} graft_warnings)
graft_prefer_spdlogs_fmt(python_package)

# The build folder is a whole package, with links to the sources.
configure_file(built_for.py.in ${package}/_built_for.py @ONLY)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/graft graft/*)
list(REMOVE_ITEM sources __pycache__)
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/graft/${source} ${package}/${source} SYMBOLIC)
endforeach()

set(GRAFT_PYTHON_DIR "" CACHE PATH "The site-packages folder that cmake --install puts the package into; none if empty")
if(SKBUILD)
  # A wheel finds torch beside it, and the other libraries in its environment or else where they were at the build.
  set_target_properties(python_package PROPERTIES INSTALL_RPATH "$ORIGIN/../torch/lib;$ORIGIN/../../..")
  set_target_properties(graft PROPERTIES INSTALL_RPATH
    "$ORIGIN/../lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages/torch/lib;$ORIGIN/../lib")
  install(TARGETS python_package DESTINATION graft COMPONENT python)
  install(FILES ${package}/_built_for.py DESTINATION graft COMPONENT python)
  install(TARGETS graft DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
  if(TARGET graft_parquet)
    install(TARGETS graft_parquet DESTINATION graft COMPONENT python)
    set_property(TARGET graft APPEND PROPERTY INSTALL_RPATH
      "$ORIGIN/../lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages/graft")
  endif()
  install(PROGRAMS ../tools/convert.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME graft-convert COMPONENT python)
elseif(GRAFT_PYTHON_DIR)
  install(TARGETS python_package DESTINATION ${GRAFT_PYTHON_DIR}/graft)
  install(FILES ${package}/_built_for.py DESTINATION ${GRAFT_PYTHON_DIR}/graft)
  install(DIRECTORY graft DESTINATION ${GRAFT_PYTHON_DIR} PATTERN __pycache__ EXCLUDE)
endif()
