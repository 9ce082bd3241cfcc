# LightGCN on Last.fm, with the protocol of Lee et al. (2024): graft train examples/lastfm.yaml dataset.path=FOLDER
# The folder has train.txt, valid.txt and test.txt, in which each line is a user and then that user's items.
dataset: {path: lastfm, task: link, bipartite: true}
model: {type: lightgcn, layers: 2, embedding: 64}
link: {loss: bpr, batch_size: 2048}
train:
  epochs: 1000
  lr: 0.001
  weight_decay: 2.0e-8
  metrics: [ndcg@20, recall@10]
  eval_every: 10
  patience: 100
output: ../runs/lastfm
