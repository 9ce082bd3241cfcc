# The GCN of Luo et al. (2024), on all ten splits: graft sweep examples/minesweeper.yaml
# Get the data with: graft fetch minesweeper --out examples
dataset:
  path: minesweeper.npz
  undirected: true
model:
  layers: 12
  hidden: 64
  dropout: 0.2
  norm: batch
  linear_residual: true
  post_layers: 1
train:
  epochs: 1000
  eval_every: 10
  metrics: [roc_auc]
sweep:
  dataset.split.pick: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
