# What ./dev lint installs.
name: graft-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22
  - clangxx=22
  - compiler-rt=22
  - llvm-openmp
  - ruff
  - mypy
  - numpy
  - types-pyyaml
  - shellcheck
