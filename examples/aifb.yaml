# R-GCN on AIFB (Schlichtkrull et al. 2018): graft train examples/aifb.yaml dataset.path=FOLDER
# The folder has the graph as N-Triples, trainingSet.tsv and testSet.tsv.
dataset: {path: aifb, undirected: true}
model: {type: rgcn, layers: 2, hidden: 16, embedding: 256, dropout: 0} # wide rows stand in for one-hot input
train: {epochs: 50, lr: 0.01, weight_decay: 0}
output: ../runs/aifb
