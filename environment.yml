# Everything that ./dev builds, runs and tests with.
name: graft
channels:
  - conda-forge
dependencies:
  # toolchain
  - gxx=15
  - binutils
  - cmake>=3.25
  - ninja
  - lld
  # libraries
  - pytorch-cpu>=2.10
  - openmpi>=5
  - metis=5.2
  - libhwy
  - spdlog
  - yaml-cpp
  - cli11
  - nlohmann_json
  - libzip
  - xxhash
  - zlib
  - libcurl
  - openssl
  # tests
  - gtest
  - gmock
  - pytest
  - pytorch_geometric
  - safetensors
  - scipy
  - scikit-learn
  - pyyaml
  - python-xxhash
  # benchmarks
  - matplotlib-base
