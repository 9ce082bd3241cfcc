# Kipf and Welling's GCN on Cora. Get the data with: graft fetch cora --out examples
# That file has no split, so one is drawn; their figure is for Planetoid's split, which has fewer training vertices.
dataset:
  path: cora.npz
  undirected: true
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
