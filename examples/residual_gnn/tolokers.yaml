# The settings of Platonov et al. (2023), on the first of the ten splits. model.layers counts the residual blocks.
dataset:
  path: tolokers.npz
  undirected: true
  split: {pick: 0}
model:
  type: residual
  layers: 4
  hidden: 512
  dropout: 0.2
  options:
    aggregation: gcn # or sage, with 3 blocks
train:
  epochs: 1000
  lr: 3.0e-5
  eval_every: 10
  metrics: [roc_auc]
