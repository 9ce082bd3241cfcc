"""HeteroConv, with lazy layers."""

import torch
import torch.nn.functional as F
from _setting import setting
from torch_geometric.nn import HeteroConv, SAGEConv

import graft

data = setting.typed_data()
papers = data["paper"]


class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.convs = torch.nn.ModuleList(
            HeteroConv({relation: SAGEConv((-1, -1), width) for relation in data.edge_types}) for _ in range(2)
        )
        self.out = torch.nn.Linear(width, setting.classes)

    def forward(self, x_dict, edge_index_dict):
        for conv in self.convs:
            x_dict = {name: F.leaky_relu(x) for name, x in conv(x_dict, edge_index_dict).items()}
        return self.out(x_dict["paper"])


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
