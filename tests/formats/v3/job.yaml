# The job of the files beside it: a plan of version 3. They are never made again; see docs/development.md.
dataset:
  path: data
model:
  layers: 3
  hidden: 4
train:
  epochs: 4
  checkpoint_every: 2
plan:
  drop_ranks: false
