# Kipf and Welling's graph autoencoder (2016) on Cora: graft train examples/cora_links.yaml
# Get the data with: graft fetch cora --out examples
dataset:
  path: cora.npz
  task: link
  undirected: true
  split: {train: 0.85, val: 0.05}
model: {type: gcn, layers: 2, hidden: 32, outputs: 16, dropout: 0}
train: {epochs: 200, lr: 0.01, weight_decay: 0}
output: ../runs/cora_links
