# Everything that ./dev builds, runs and tests with.
name: graft
channels:
  - conda-forge
  - nodefaults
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
  - libutf8proc
  - libparquet>=21
  - zlib
  - libcurl
  - openssl
  # the Python package
  - pybind11
  - scikit-build-core
  - pip
  - tqdm
  # tests
  - mpi4py
  - gtest
  - gmock
  - pytest
  - pytorch_geometric>=2.5
  - safetensors
  - scipy
  - scikit-learn
  - pyyaml
  - python-xxhash
  - networkx
  - pyarrow
  # benchmarks
  - pandas
