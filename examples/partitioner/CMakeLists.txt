cmake_minimum_required(VERSION 3.25)
project(partitioner LANGUAGES CXX)

if(NOT TARGET graft::partition)
  find_package(graft REQUIRED COMPONENTS partition)
endif()

add_executable(partitioner partitioner.cpp)
target_link_libraries(partitioner PRIVATE graft::partition)
