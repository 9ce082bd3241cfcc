# A conda package of the program, the libraries, the CMake package and the Python package. ./dev package builds it.
package:
  name: graft
  version: 0.1.0

source:
  path: ..

build:
  script:
    - cmake -S . -B conda-build -G Ninja ${CMAKE_ARGS} -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_LIBDIR=lib
      -DGRAFT_BUILD_PYTHON=ON -DPython_EXECUTABLE=${PYTHON} -DGRAFT_PYTHON_DIR=${SP_DIR}
    - cmake --build conda-build --parallel ${CPU_COUNT}
    - cmake --install conda-build --prefix ${PREFIX}

requirements:
  build:
    - gxx_linux-64 15.*
    - cmake >=3.25
    - ninja
  host:
    - libtorch >=2.10 cpu*
    - pytorch >=2.10 cpu*
    - python
    - pybind11
    - llvm-openmp
    - openmpi >=5
    - metis 5.2.*
    - libhwy >=1.3
    - spdlog
    - fmt
    - yaml-cpp
    - cli11
    - nlohmann_json
    - libzip
    - xxhash
    - libutf8proc
    - libarrow
    - libparquet
    - zlib
    - libcurl
    - openssl
  run:
    - ${{ pin_compatible("pytorch", upper_bound="x.x.x") }}
    - numpy
    - tqdm
    - zlib  # find_package(graft) looks for its header

tests:
  - script:
      - graft --version
      - graft generate --out graph --vertices 2000
      - graft train graph train.epochs=20
      - python -c "import graft; graft.train('graph', 'sage')"
  - script:
      - cmake -S examples/collectives -B consumer -G Ninja -DCMAKE_PREFIX_PATH=${CONDA_PREFIX}
      - cmake --build consumer
      - consumer/collectives
    files:
      source:
        - examples/collectives/
    requirements:
      run:
        - gxx_linux-64 15.*
        - cmake >=3.25
        - ninja

about:
  summary: GNN training on one large graph, across unequal devices and links
