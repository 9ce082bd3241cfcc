# A conda package of the program, the libraries and the CMake package. ./dev package builds it.
package:
  name: graft
  version: 0.1.0

source:
  path: ..

build:
  script:
    - cmake -S . -B conda-build -G Ninja ${CMAKE_ARGS} -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_LIBDIR=lib
    - cmake --build conda-build --parallel ${CPU_COUNT}
    - cmake --install conda-build --prefix ${PREFIX}

requirements:
  build:
    - gxx_linux-64 15.*
    - cmake >=3.25
    - ninja
  host:
    - libtorch >=2.10 cpu*
    - llvm-openmp
    - openmpi >=5
    - metis 5.2.*
    - libhwy
    - spdlog
    - fmt
    - yaml-cpp
    - cli11
    - nlohmann_json
    - libzip
    - xxhash
    - zlib
    - libcurl
    - openssl

tests:
  - script:
      - graft --version
      - graft generate --out graph --vertices 2000
      - graft train graph train.epochs=20

about:
  summary: Exact full-graph GNN training on clusters of unequal devices and links
