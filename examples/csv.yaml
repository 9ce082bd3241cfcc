# A graph in two CSV files: made-up shops, and how many customers each pair of them shares.
dataset:
  path: csv
  undirected: true
  columns:
    id: shop
    label: kind
    source: shop_a
    target: shop_b
    weight: shared_customers
model:
  hidden: 16
train:
  epochs: 200
  patience: 30
  metrics: [loss, macro_f1]
  class_weights: balanced
