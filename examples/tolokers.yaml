# A GCN on all ten splits of tolokers (Platonov et al. 2023): graft sweep examples/tolokers.yaml
# Get the data with: graft fetch tolokers --out examples
dataset:
  path: tolokers.npz
  undirected: true
model:
  layers: 4
  hidden: 64
  dropout: 0.2
  norm: batch
  linear_residual: true
  pre_layers: 1
  post_layers: 1
train:
  epochs: 250
  eval_every: 5
  metrics: [roc_auc]
sweep:
  dataset.split.pick: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
