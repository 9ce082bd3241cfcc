# A project of its own: copy this folder anywhere.
#   against an installed Graft:  cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
#   or fetching and building it: cmake -B build -DGRAFT_GIT_URL=URL
cmake_minimum_required(VERSION 3.25)
project(custom_layer LANGUAGES CXX)

set(GRAFT_GIT_URL "" CACHE STRING "Where to fetch Graft from; empty: use an installed one")
set(GRAFT_GIT_TAG main CACHE STRING "The branch, tag or commit to fetch")
if(GRAFT_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(graft GIT_REPOSITORY ${GRAFT_GIT_URL} GIT_TAG ${GRAFT_GIT_TAG})
  FetchContent_MakeAvailable(graft)
elseif(NOT TARGET graft::cli)
  find_package(graft REQUIRED)
endif()

add_executable(custom_layer custom_layer.cpp)
target_link_libraries(custom_layer PRIVATE graft::cli)
