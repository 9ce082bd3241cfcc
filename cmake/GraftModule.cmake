include(GNUInstallDirs)

add_library(graft_warnings INTERFACE)
target_compile_options(graft_warnings INTERFACE -Wall -Wextra -Wshadow -Werror=enum-compare -Wno-missing-field-initializers)

set(GRAFT_PACKAGE_DIR ${CMAKE_INSTALL_LIBDIR}/cmake/graft)

# graft_add_component(NAME FOLDERS...): modules that find_package(graft COMPONENTS NAME) loads together.
function(graft_add_component graft_component)
  foreach(module ${ARGN})
    add_subdirectory(${module})
  endforeach()
  install(EXPORT graft_${graft_component} NAMESPACE graft:: DESTINATION ${GRAFT_PACKAGE_DIR})
endfunction()

# graft_module(NAME SOURCES ... [HEADERS ...] [PUBLIC libraries...] [PRIVATE libraries...]): the library of one folder.
# The HEADERS are those under include/: public, and installed. All under src/ is private, and is included by its path
# from the root of the project.
function(graft_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;HEADERS;PUBLIC;PRIVATE")
  list(TRANSFORM arg_SOURCES PREPEND src/)
  list(TRANSFORM arg_HEADERS PREPEND include/graft/${name}/)
  add_library(graft_${name} STATIC ${arg_SOURCES})
  add_library(graft::${name} ALIAS graft_${name})
  set_target_properties(graft_${name} PROPERTIES EXPORT_NAME ${name} UNITY_BUILD ${GRAFT_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 12)
  target_compile_features(graft_${name} PUBLIC cxx_std_20)
  # For use in a shared library. The option lets the compiler inline as it would without.
  set_target_properties(graft_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(graft_${name} PRIVATE -fno-semantic-interposition)
  # A project that includes Graft and names no build type would get kernels that are many times too slow.
  target_compile_options(graft_${name} PRIVATE $<$<CONFIG:>:-O2>)
  target_include_directories(graft_${name} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_include_directories(graft_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(graft_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE} $<BUILD_INTERFACE:graft_warnings>)
  install(TARGETS graft_${name} EXPORT graft_${graft_component})
  install(FILES ${arg_HEADERS} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/graft/${name})
endfunction()

# graft_registry(MODULE TYPE FUNCTION HEADER path FOLDER path ENDING text NAMES names...): compiles FOLDER/NAME.cpp for
# each name, which defines `TYPE NAME<ENDING>()`, and defines `std::vector<TYPE> FUNCTION()` to call those in order.
# The calls are explicit because a static library drops objects that only register themselves.
function(graft_registry module type function)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "HEADER;FOLDER;ENDING" "NAMES")
  foreach(name ${arg_NAMES})
    target_sources(graft_${module} PRIVATE src/${arg_FOLDER}/${name}.cpp)
    string(APPEND declarations "${type} ${name}${arg_ENDING}();\n")
    string(APPEND calls "${name}${arg_ENDING}(), ")
  endforeach()
  file(CONFIGURE OUTPUT ${function}.cpp CONTENT "#include \"${module}/src/${arg_HEADER}\"
namespace graft {\n${declarations}std::vector<${type}> ${function}() { return {${calls}}; }\n}\n")
  target_sources(graft_${module} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# PyTorch's wheel has a copy of fmt among its headers, which must not hide the version that spdlog was built with.
function(graft_prefer_spdlogs_fmt target)
  if(TARGET fmt::fmt)
    get_target_property(fmt_include fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/spdlogs_fmt)
    file(CREATE_LINK ${fmt_include}/fmt ${CMAKE_CURRENT_BINARY_DIR}/spdlogs_fmt/fmt SYMBOLIC)
    target_include_directories(${target} SYSTEM BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/spdlogs_fmt)
  endif()
endfunction()
