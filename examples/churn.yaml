# Will a customer order nothing in the next month?
#   python examples/make_shop.py runs/shop
#   graft train examples/churn.yaml
#   printf 'customer_id,date\n7,2025-03-10\n8,2025-03-10\n' > runs/today.csv
#   graft predict runs/churn predict.vertices=runs/today.csv
dataset:
  path: ../runs/shop
  vertices:
    customer: {file: customers.csv, id: customer_id, time: joined}
    product: {file: products.csv, id: product_id}
    order: {file: orders.csv, id: order_id, time: date}
  relations:
    placed_by: {source: order, target: customer}
    of: {source: order, target: product}
  labels: {file: churn.csv, vertex: {customer: customer_id}, time: date, label: left}
output: ../runs/churn
