# What ./dev build cuda builds, runs and tests with, besides the machine's CUDA toolkit. LibTorch is PyTorch's own wheel.
name: graft-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=15
  - binutils
  - cmake>=3.25
  - ninja
  - lld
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
  - gtest
  - gmock
  - python=3.12
  - pip
  - pybind11
  - scikit-build-core
  - tqdm
  - mpi4py
  - pip: [torch==2.11.0, torch_geometric>=2.5, pytest, safetensors, scipy, scikit-learn, pyyaml, xxhash, networkx, pyarrow]
