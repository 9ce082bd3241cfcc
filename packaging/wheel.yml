# What ./dev wheel builds with. A wheel uses the system's C++ library, so the compiler and the libraries that it bundles
# must ask no more of that than GCC 12's has.
name: graft-wheel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=12
  - sysroot_linux-64=2.28
  - binutils
  - cmake>=3.25
  - ninja
  - openmpi=5
  - metis=5.2
  - libhwy
  - spdlog=1.14
  - yaml-cpp
  - cli11
  - nlohmann_json
  - libzip
  - xxhash
  - libutf8proc
  - zlib
  - libcurl
  - openssl
  - auditwheel
  - patchelf
  - wheel
