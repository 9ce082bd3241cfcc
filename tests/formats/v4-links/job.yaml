# The job of the files beside it: links and learned rows. They are never made again; see docs/development.md.
dataset:
  path: data
  task: link
model:
  hidden: 4
  embedding: 2
link:
  decoder: mlp
train:
  epochs: 4
  checkpoint_every: 2
plan:
  drop_ranks: false
