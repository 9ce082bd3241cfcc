"""AGNN, whose forward takes no argument."""

import torch
import torch.nn.functional as F
from _setting import setting
from torch_geometric.nn import AGNNConv

import graft

data = setting.data()


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.into = torch.nn.Linear(data.num_features, setting.hidden)
        self.fixed, self.learned = AGNNConv(requires_grad=False), AGNNConv()
        self.out = torch.nn.Linear(setting.hidden, setting.classes)

    def forward(self):
        x = F.relu(self.into(F.dropout(data.x, setting.dropout, self.training)))
        x = self.learned(self.fixed(x, data.edge_index), data.edge_index)
        return F.log_softmax(self.out(F.dropout(x, setting.dropout, self.training)), dim=1)


model = Net()
model = graft.attach(model, data)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(setting.epochs):
    model.train()
    optimizer.zero_grad()
    loss = F.nll_loss(model()[data.train_mask], data.y[data.train_mask])
    loss.backward()
    optimizer.step()

    model.eval()
    with torch.no_grad():
        is_right = model().argmax(dim=-1) == data.y
    setting.report(loss, is_right[data.val_mask].sum() / data.val_mask.sum())
