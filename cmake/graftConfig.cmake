# find_package(graft) gives all targets. With COMPONENTS partition it gives graft::partition, and looks for neither
# LibTorch nor MPI.
include(CMakeFindDependencyMacro)

list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
foreach(graft_dependency OpenMP METIS LibZip xxHash hwy spdlog yaml-cpp ZLIB CURL OpenSSL)
  find_dependency(${graft_dependency})
endforeach()
include(YamlCppTarget)
list(REMOVE_ITEM CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
include(${CMAKE_CURRENT_LIST_DIR}/graft_partition.cmake)

if(NOT graft_FIND_COMPONENTS STREQUAL "partition")
  if(NOT EXISTS ${CMAKE_CURRENT_LIST_DIR}/graft_runtime.cmake)
    set(graft_FOUND FALSE)
    set(graft_NOT_FOUND_MESSAGE "This Graft was built with GRAFT_BUILD_RUNTIME=OFF; ask for COMPONENTS partition.")
    return()
  endif()
  set(MPI_CXX_SKIP_MPICXX ON)
  find_dependency(MPI COMPONENTS CXX)
  find_dependency(Threads)
  find_dependency(Torch)
  include(${CMAKE_CURRENT_LIST_DIR}/graft_runtime.cmake)
endif()
