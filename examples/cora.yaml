# Kipf and Welling's GCN on Cora. The README shows how to write cora.npz.
dataset:
  path: cora.npz
  normalize_features: true
model:
  type: gcn
  layers: 2
  hidden: 16
  dropout: 0.5
  input_dropout: 0.5
train:
  epochs: 200
  lr: 0.01
  weight_decay: 5.0e-4
