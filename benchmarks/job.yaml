# The model of all benchmarks. They set dataset.path and model.type.
model:
  layers: 3
  hidden: 256
  dropout: 0.5
train:
  epochs: 6
  eval_every: 0
plan:
  cache: false
output: ../runs/benchmarks/run
overwrite: true
