# The job of the files beside it, which Graft 0.1.0 wrote. They are never made again; see docs/development.md.
dataset:
  path: data
model:
  layers: 3
  hidden: 4
  norm: batch
train:
  epochs: 4
  checkpoint_every: 2
plan:
  drop_ranks: false
