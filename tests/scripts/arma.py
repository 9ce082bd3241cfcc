"""ARMA, whose stacks come before the vertices' axis."""

import torch
import torch.nn.functional as F
from _setting import setting
from torch_geometric.nn import ARMAConv

import graft

data = setting.data()


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        options = {"num_stacks": 3, "num_layers": 2, "shared_weights": True, "dropout": setting.dropout}
        self.first = ARMAConv(data.num_features, setting.hidden // 4, **options)
        self.last = ARMAConv(setting.hidden // 4, setting.classes, act=lambda x: x, **options)

    def forward(self, x, edge_index):
        x = F.dropout(F.relu(self.first(x, edge_index)), setting.dropout, self.training)
        return F.log_softmax(self.last(x, edge_index), dim=1)


model = Net()
model = graft.attach(model, data)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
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
