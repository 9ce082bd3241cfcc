"""UniMP, which is shown another part of the labels in each epoch."""

import torch
import torch.nn.functional as F
from _setting import setting
from torch_geometric.nn import MaskLabel, TransformerConv

import graft

data = setting.data()


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.labels = MaskLabel(setting.classes, data.num_features)
        self.first = TransformerConv(data.num_features, setting.hidden // 2, 2, beta=True, dropout=setting.dropout)
        self.norm = torch.nn.LayerNorm(setting.hidden)
        self.last = TransformerConv(setting.hidden, setting.classes, 2, concat=False, beta=True)

    def forward(self, x, y, edge_index, shown):
        x = self.first(self.labels(x, y, shown), edge_index)
        return self.last(self.norm(x).relu(), edge_index)


model = Net()
model = graft.attach(model, data)
optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
for _ in range(setting.epochs):
    model.train()
    shown = MaskLabel.ratio_mask(data.train_mask, ratio=0.6)
    hidden = data.train_mask ^ shown
    optimizer.zero_grad()
    loss = F.cross_entropy(model(data.x, data.y, data.edge_index, shown)[hidden], data.y[hidden])
    loss.backward()
    optimizer.step()

    model.eval()
    with torch.no_grad():
        guesses = model(data.x, data.y, data.edge_index, data.train_mask)[data.val_mask].argmax(dim=-1)
    setting.report(loss, int((guesses == data.y[data.val_mask]).sum()))
