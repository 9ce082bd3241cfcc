graft_module(partition
  SOURCES
    cost_model.cpp demand.cpp edge_weights.cpp locality.cpp mapper.cpp memory_model.cpp metis.cpp migration.cpp plan_files.cpp
    partitioner.cpp planner.cpp routes.cpp search.cpp shard_builder.cpp step_planner.cpp vertex_cover.cpp
  HEADERS partitioner.hpp
  PUBLIC graft::core
  PRIVATE METIS::METIS $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
