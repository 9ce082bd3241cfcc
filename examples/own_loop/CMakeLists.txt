cmake_minimum_required(VERSION 3.25)
project(own_loop LANGUAGES CXX)

if(NOT TARGET graft::models)
  find_package(graft REQUIRED)
endif()

add_executable(own_loop own_loop.cpp)
target_link_libraries(own_loop PRIVATE graft::models)
