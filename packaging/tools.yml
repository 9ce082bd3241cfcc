# What ./dev package installs.
name: graft-packaging
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rattler-build
