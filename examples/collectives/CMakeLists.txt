cmake_minimum_required(VERSION 3.25)
project(collectives LANGUAGES CXX)

if(NOT TARGET graft::comm)
  find_package(graft REQUIRED COMPONENTS comm)
endif()

add_executable(collectives collectives.cpp)
target_link_libraries(collectives PRIVATE graft::comm)
