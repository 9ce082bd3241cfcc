set(kernels activation.cpp adam.cpp aggregate.cpp columns.cpp edge_reductions.cpp edges.cpp loss.cpp
  packing.cpp prediction_counts.cpp product.cpp rates.cpp tile.cpp)
list(TRANSFORM kernels PREPEND kernels/)
graft_module(core
  SOURCES
    cluster/cluster.cpp cluster/cluster_file.cpp cluster/collective_plan.cpp cluster/fabric.cpp cluster/fabric_file.cpp
    cluster/host.cpp cluster/resource_tree.cpp
    cluster/inference/cluster_inference.cpp cluster/inference/latency_tree.cpp cluster/inference/link_model.cpp
    cluster/inference/probe_chooser.cpp cluster/inference/shared_link.cpp cluster/inference/site_search.cpp
    config/config_file.cpp config/config_schema.cpp config/custom_options.cpp config/key_meanings.cpp config/metric.cpp
    config/earlier_defaults.cpp config/key_reference.cpp config/override_text.cpp config/recorded_keys.cpp
    config/typed_keys.cpp graph/csr.cpp graph/degrees.cpp graph/history.cpp graph/relation_edges.cpp
    io/array_file.cpp io/byte_source.cpp io/cache_folder.cpp io/file_kind.cpp io/files.cpp io/output_folder.cpp io/paged_memory.cpp
    io/safetensors.cpp io/temporary_file.cpp io/yaml_fields.cpp
    util/buffer.cpp util/hash.cpp util/phase_progress.cpp util/text.cpp
    ${kernels}
  HEADERS error.hpp model_options.hpp
  PUBLIC spdlog::spdlog OpenMP::OpenMP_CXX
  PRIVATE hwy::hwy yaml-cpp::yaml-cpp $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> LibZip::LibZip xxHash::xxHash
    Utf8Proc::Utf8Proc)
# Highway includes each kernel's source again, once for every instruction set.
list(TRANSFORM kernels PREPEND src/)
set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
