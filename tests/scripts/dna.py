"""DNA, with grouped linear layers."""

import torch
import torch.nn.functional as F
from _setting import setting
from torch_geometric.nn import DNAConv

import graft

data = setting.data()


class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.width = width
        self.into = torch.nn.Linear(data.num_features, width)
        self.convs = torch.nn.ModuleList(DNAConv(width, heads=2, groups=4, cached=True) for _ in range(3))
        self.out = torch.nn.Linear(width, setting.classes)

    def forward(self, x, edge_index):
        history = F.dropout(F.relu(self.into(x)), setting.dropout, self.training).view(-1, 1, self.width)
        for conv in self.convs:
            history = torch.cat([history, F.relu(conv(history, edge_index)).view(-1, 1, self.width)], dim=1)
        return torch.log_softmax(self.out(history[:, -1]), dim=1)


model = Net(setting.hidden)
model = graft.attach(model, data)
optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
for _ in range(setting.epochs):
    model.train()
    optimizer.zero_grad()
    loss = F.nll_loss(model(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask])
    loss.backward()
    optimizer.step()

    model.eval()
    with torch.no_grad():
        is_right = model(data.x, data.edge_index).argmax(dim=-1) == data.y
    setting.report(loss, is_right[data.val_mask].sum() / data.val_mask.sum())
