graft_module(partition
  SOURCES
    cost/batch_loads.cpp cost/cost_model.cpp cost/gradient_queue.cpp cost/packing_choice.cpp
    mapping/coarsening.cpp mapping/locality.cpp mapping/mapper.cpp mapping/metis.cpp mapping/separator.cpp
    migration/batch_shares.cpp migration/demand.cpp migration/memory_model.cpp migration/migrate.cpp migration/routes.cpp
    migration/shard_builder.cpp migration/step_planner.cpp migration/vertex_cover.cpp
    plan/compact_shard.cpp plan/edge_weights.cpp plan/plan_files.cpp plan/plan_format.cpp
    search/partitioner.cpp search/plan_cache.cpp search/planner.cpp search/search.cpp search/summary.cpp
    search/batch_advice.cpp search/teams.cpp
  HEADERS partitioner.hpp
  PUBLIC graft::core
  PRIVATE METIS::METIS $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_definitions(graft_partition PRIVATE GRAFT_VERSION="${PROJECT_VERSION}")
