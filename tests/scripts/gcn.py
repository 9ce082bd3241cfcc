"""GCN, with a cached norm and two groups of parameters."""

import torch
import torch.nn.functional as F
from _setting import setting
from torch_geometric.nn import GCNConv

import graft

data = setting.data()


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = GCNConv(data.num_features, setting.hidden, cached=True)
        self.last = GCNConv(setting.hidden, setting.classes)

    def forward(self, x, edge_index, edge_weight=None):
        x = self.first(F.dropout(x, setting.dropout, self.training), edge_index, edge_weight).relu()
        return self.last(F.dropout(x, setting.dropout, self.training), edge_index, edge_weight)


model = Net()
model = graft.attach(model, data)
groups = [{"params": model.first.parameters(), "weight_decay": 5e-4}, {"params": model.last.parameters()}]
optimizer = torch.optim.Adam(groups, lr=0.01)
for _ in range(setting.epochs):
    model.train()
    optimizer.zero_grad()
    loss = F.cross_entropy(model(data.x, data.edge_index, data.edge_attr)[data.train_mask], data.y[data.train_mask])
    loss.backward()
    optimizer.step()

    model.eval()
    with torch.no_grad():
        is_right = model(data.x, data.edge_index, data.edge_attr).argmax(dim=-1) == data.y
    setting.report(loss, is_right[data.val_mask].sum() / data.val_mask.sum())
