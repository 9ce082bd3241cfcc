# What ./dev demo trains.
dataset:
  generate: {vertices: 20000}
model:
  type: gcn
  layers: 3
  hidden: 128
train:
  epochs: 60
plan:
  drop_ranks: false # use all ranks, even where one alone would be as fast
output: ../runs/demo
