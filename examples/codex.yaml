# Completing the knowledge graph CoDEx-S (Safavi and Koutra 2020): graft train examples/codex.yaml dataset.path=FOLDER
dataset: {path: codex-s, task: link, undirected: true}
# Learned rows can memorise so few triples, which the high dropout prevents.
model: {type: rgcn, layers: 1, embedding: 256, outputs: 256, bases: 4, input_dropout: 0.85}
link: {decoder: distmult, loss: softmax, negatives: 64, pool: 0, batch_size: 4096}
train: {epochs: 60, lr: 0.003, metrics: [mrr, hits@10], eval_every: 4}
output: ../runs/codex
