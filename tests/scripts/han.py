"""HAN, which weighs the relations by a mean over all vertices."""

import torch
import torch.nn.functional as F
from _setting import setting
from torch_geometric.nn import HANConv

import graft

data = setting.typed_data()
papers = data["paper"]


class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv = HANConv(-1, width, data.metadata(), heads=4, dropout=setting.dropout)
        self.out = torch.nn.Linear(width, setting.classes)

    def forward(self, x_dict, edge_index_dict):
        return self.out(self.conv(x_dict, edge_index_dict)["paper"])


model = Net(setting.hidden)
model = graft.attach(model, data)
with torch.no_grad():
    model(data.x_dict, data.edge_index_dict)  # The lazy layers learn their widths.
optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=0.001)
for _ in range(setting.epochs):
    model.train()
    optimizer.zero_grad()
    loss = F.cross_entropy(model(data.x_dict, data.edge_index_dict)[papers.train_mask], papers.y[papers.train_mask])
    loss.backward()
    optimizer.step()

    model.eval()
    with torch.no_grad():
        guesses = model(data.x_dict, data.edge_index_dict).argmax(dim=-1)
    setting.report(loss, (guesses[papers.val_mask] == papers.y[papers.val_mask]).sum())
