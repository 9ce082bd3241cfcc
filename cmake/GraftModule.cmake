add_library(graft_warnings INTERFACE)
target_compile_options(graft_warnings INTERFACE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)

# graft_module(NAME SOURCES ... [PUBLIC libraries...] [PRIVATE libraries...]): the library of one folder.
function(graft_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  list(TRANSFORM arg_SOURCES PREPEND src/)
  add_library(graft_${name} STATIC ${arg_SOURCES})
  add_library(graft::${name} ALIAS graft_${name})
  target_compile_features(graft_${name} PUBLIC cxx_std_20)
  target_include_directories(graft_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(graft_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE} graft_warnings)
endfunction()
