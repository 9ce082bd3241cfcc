graft_module(gloo
  SOURCES gloo.cpp group.cpp torchrun_wire.cpp
  HEADERS gloo.hpp
  PUBLIC graft::comm
  PRIVATE torch)
graft_prefer_spdlogs_fmt(graft_gloo)
find_path(GLOO_BESIDE_TORCH gloo/context.h PATHS ${TORCH_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(NOT GLOO_BESIDE_TORCH)
  target_include_directories(graft_gloo SYSTEM BEFORE PRIVATE ${PROJECT_SOURCE_DIR}/third_party/gloo_declarations)
endif()
