graft_module(partition
  SOURCES
    coarsening.cpp cost_model.cpp gradient_queue.cpp demand.cpp edge_weights.cpp locality.cpp mapper.cpp memory_model.cpp metis.cpp
    migration.cpp partitioner.cpp plan_files.cpp planner.cpp routes.cpp search.cpp shard_builder.cpp step_planner.cpp
    summary.cpp vertex_cover.cpp
  HEADERS partitioner.hpp
  PUBLIC graft::core
  PRIVATE METIS::METIS $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
