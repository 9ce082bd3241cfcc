# What ./dev package installs.
name: graft-packaging
channels:
  - conda-forge
dependencies:
  - rattler-build
