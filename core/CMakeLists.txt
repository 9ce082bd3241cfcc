graft_module(core
  SOURCES
    array_file.cpp buffer.cpp byte_source.cpp cluster.cpp cluster_file.cpp cluster_inference.cpp config.cpp csr.cpp fields.cpp files.cpp
    hash.cpp host.cpp safetensors.cpp
    kernels/activation.cpp kernels/aggregate.cpp kernels/loss.cpp kernels/product.cpp kernels/rates.cpp kernels/tile.cpp
  PUBLIC spdlog::spdlog OpenMP::OpenMP_CXX
  PRIVATE hwy::hwy yaml-cpp::yaml-cpp nlohmann_json::nlohmann_json LibZip::LibZip xxHash::xxHash)
# Highway includes each kernel's source again, by this path, once for every instruction set.
target_include_directories(graft_core PRIVATE src)
