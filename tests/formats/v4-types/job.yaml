# The job of the files beside it: typed and encoded tables. They are never made again; see docs/development.md.
dataset:
  path: data
model:
  type: rgcn
  hidden: 4
  embedding: 2
train:
  epochs: 4
  checkpoint_every: 2
plan:
  drop_ranks: false
