"""SGC, which keeps its two hops."""

import torch
import torch.nn.functional as F
from _setting import setting
from torch_geometric.nn import SGConv

import graft

data = setting.data()


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = SGConv(data.num_features, setting.classes, K=2, cached=True)

    def forward(self):
        return F.log_softmax(self.conv(data.x, data.edge_index), dim=1)


model = Net()
model = graft.attach(model, data)
optimizer = torch.optim.Adam(model.parameters(), lr=0.2)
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
