set(kernels activation.cpp aggregate.cpp edges.cpp loss.cpp product.cpp rates.cpp tile.cpp)
list(TRANSFORM kernels PREPEND kernels/)
set(inference cluster_inference.cpp latency_tree.cpp link_model.cpp probe_chooser.cpp shared_link.cpp site_search.cpp)
list(TRANSFORM inference PREPEND inference/)
graft_module(core
  SOURCES
    array_file.cpp buffer.cpp byte_source.cpp cluster.cpp cluster_file.cpp collective_plan.cpp
    config.cpp config_schema.cpp csr.cpp fabric.cpp fabric_file.cpp fields.cpp file_kind.cpp files.cpp hash.cpp host.cpp
    model_options.cpp recorded_keys.cpp resource_tree.cpp safetensors.cpp text.cpp ${inference} ${kernels}
  HEADERS error.hpp model_options.hpp
  PUBLIC spdlog::spdlog OpenMP::OpenMP_CXX
  PRIVATE hwy::hwy yaml-cpp::yaml-cpp $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> LibZip::LibZip xxHash::xxHash
    Utf8Proc::Utf8Proc)
# Highway includes each kernel's source again, by this path, once for every instruction set.
target_include_directories(graft_core PRIVATE src)
list(TRANSFORM kernels PREPEND src/)
set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
