# Which players become all-stars? make_baseball.py made the tables up, in the shape of Lahman's baseball database.
dataset:
  nodes: baseball/players.csv
  edges: baseball/teammates.csv
  undirected: true
  columns: {id: playerID, label: all_star, source: player, target: teammate}
  encode: {retroID: ignore} # every other column gets the kind that suits it
  split: {method: stratified}
model:
  type: gatv2 # it also reads how many seasons two players shared
  hidden: 16
  dropout: 0.3
  linear_residual: true
train:
  epochs: 200
  patience: 30
  optimizer: adamw
  weight_decay: 0.5
  metrics: [average_precision, roc_auc]
sweep: # for graft sweep: does the graph help?
  model.type: [mlp, sage, gatv2]
  dataset.split.seed: [0, 1, 2, 3, 4]
