# The job of the files beside it: a regression on imported tables, with scaled targets and messages both ways. They are
# never made again; see docs/development.md.
dataset:
  path: data
model:
  hidden: 4
train:
  epochs: 4
  checkpoint_every: 2
plan:
  drop_ranks: false
