# The job of the files beside it, with version 2 of all formats but the dataset's. They are never made again; see
# docs/development.md.
dataset:
  path: data
  normalize_features: true
model:
  layers: 3
  hidden: 4
  norm: batch
  residual: true
train:
  epochs: 4
  checkpoint_every: 2
plan:
  drop_ranks: false
