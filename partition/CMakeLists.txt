graft_module(partition
  SOURCES
    cost_model.cpp demand.cpp locality.cpp mapper.cpp memory_model.cpp metis.cpp migration.cpp plan_files.cpp
    planner.cpp reduction.cpp resource_tree.cpp routes.cpp search.cpp shard_builder.cpp step_planner.cpp vertex_cover.cpp
  PUBLIC graft::core
  PRIVATE METIS::METIS nlohmann_json::nlohmann_json)
