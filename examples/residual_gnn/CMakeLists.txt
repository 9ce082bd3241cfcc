cmake_minimum_required(VERSION 3.25)
project(residual_gnn LANGUAGES CXX)

if(NOT TARGET graft::cli)
  find_package(graft REQUIRED)
endif()

add_executable(residual_gnn residual_gnn.cpp)
target_link_libraries(residual_gnn PRIVATE graft::cli)
