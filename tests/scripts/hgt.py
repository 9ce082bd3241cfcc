"""HGT, whose softmax spans the relations."""

import torch
import torch.nn.functional as F
from _setting import setting
from torch_geometric.nn import HGTConv, Linear

import graft

data = setting.typed_data()
papers = data["paper"]


class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.into = torch.nn.ModuleDict({name: Linear(-1, width) for name in data.node_types})
        self.convs = torch.nn.ModuleList(HGTConv(width, width, data.metadata(), heads=2) for _ in range(2))
        self.out = torch.nn.Linear(width, setting.classes)

    def forward(self, x_dict, edge_index_dict):
        x_dict = {name: self.into[name](x).relu_() for name, x in x_dict.items()}
        for conv in self.convs:
            x_dict = conv(x_dict, edge_index_dict)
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
