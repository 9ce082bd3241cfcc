"""GAT."""

import torch
import torch.nn.functional as F
from _setting import setting
from torch_geometric.nn import GATConv

import graft

data = setting.data()


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = GATConv(data.num_features, setting.hidden // 4, heads=4, dropout=setting.dropout)
        self.last = GATConv(setting.hidden, setting.classes, concat=False, dropout=setting.dropout)

    def forward(self, x, edge_index):
        x = F.elu(self.first(F.dropout(x, setting.dropout, self.training), edge_index))
        return self.last(F.dropout(x, setting.dropout, self.training), edge_index)


model = Net()
model = graft.attach(model, data)
optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=5e-4)
for _ in range(setting.epochs):
    model.train()
    optimizer.zero_grad()
    loss = F.cross_entropy(model(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask])
    loss.backward()
    optimizer.step()

    model.eval()
    with torch.no_grad():
        is_right = model(data.x, data.edge_index).argmax(dim=-1) == data.y
    setting.report(loss, is_right[data.val_mask].sum() / data.val_mask.sum())
