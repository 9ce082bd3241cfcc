"""A signed GCN, with one set of edges for each sign."""

import torch
from _setting import setting
from torch_geometric.nn import SignedGCN

import graft

data = setting.data()
is_friendly = data.edge_index.sum(0) % 5 > 0

model = SignedGCN(data.num_features, setting.hidden, num_layers=2, lamb=5)
model = graft.attach(model, data)
friends, test_friends = model.split_edges(data.edge_index[:, is_friendly])
foes, test_foes = model.split_edges(data.edge_index[:, ~is_friendly])
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
for _ in range(setting.epochs):
    optimizer.zero_grad()
    loss = model.loss(model(data.x, friends, foes), friends, foes)
    loss.backward()
    optimizer.step()
    setting.report(loss.item())

with torch.no_grad():
    setting.report(*model.test(model(data.x, friends, foes), test_friends, test_foes))
