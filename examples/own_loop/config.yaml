dataset:
  generate: {vertices: 3000}
model:
  type: sage
train:
  epochs: 40
  lr: 0.1
output: runs/own_loop
