# PyG with its sampler in C++, which needs an older PyTorch than Graft does.
name: graft-pyg
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pyg-lib=0.4.0=cpu_py311*
  - pytorch=2.7.1=cpu_mkl*
  - pytorch_geometric
  - scipy
