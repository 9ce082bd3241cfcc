# The peer that the benchmarks compare with. It needs an older PyTorch than Graft does.
name: graft-dgl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - dgl=2.3.0=py311*
  - pytorch=2.3.1=cpu*
  - torchdata<0.9
  - numpy<2
  - pandas
  - pydantic
  - pyyaml
  - setuptools
