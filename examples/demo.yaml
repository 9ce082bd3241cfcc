# What ./dev demo trains. It first writes the graph with: graft generate --out runs/demo-graph
dataset:
  path: ../runs/demo-graph
model:
  type: gcn
  layers: 3
  hidden: 128
train:
  epochs: 60
plan:
  drop_ranks: false # use all ranks, even where one alone would be as fast
output: ../runs/demo
