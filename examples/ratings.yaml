# How many stars will a customer give a product?
#   python examples/make_shop.py runs/shop
#   graft train examples/ratings.yaml
#   printf 'customer_id,product_id\n7,0\n7,1\n' > runs/offers.csv
#   graft predict runs/ratings predict.pairs=runs/offers.csv
dataset:
  edges: ../runs/shop/ratings.csv
  task: regression
  bipartite: true
  columns: {source: customer_id, target: product_id, label: stars}
output: ../runs/ratings
