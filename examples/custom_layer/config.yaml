dataset:
  generate: {vertices: 3000} # dataset.path=... takes its place
model:
  type: diffusion
  layers: 2
  hidden: 32
  dropout: 0.1
  options:
    step: 1.5
train:
  epochs: 60
plan:
  drop_ranks: false
output: runs/custom_layer
