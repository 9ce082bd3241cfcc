# Completing the knowledge graph CoDEx-S (Safavi and Koutra 2020): graft train examples/codex.yaml dataset.path=FOLDER
dataset: {path: codex-s, task: link, undirected: true}
model: {type: rgcn, layers: 1, embedding: 128, outputs: 128, bases: 4, input_dropout: 0.2}
link: {decoder: distmult, loss: softmax, negatives: 32}
train: {epochs: 400, lr: 0.01, weight_decay: 0, metrics: [mrr, hits@10], eval_every: 10, patience: 100}
output: ../runs/codex
