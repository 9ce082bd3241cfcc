"""TAGCN, which takes the whole Data."""

import torch
import torch.nn.functional as F
from _setting import setting
from torch_geometric.nn import TAGConv

import graft

data = setting.data()


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = TAGConv(data.num_features, setting.hidden), TAGConv(setting.hidden, setting.classes)

    def forward(self, graph):
        x = F.dropout(F.relu(self.first(graph.x, graph.edge_index)), setting.dropout, self.training)
        return F.log_softmax(self.last(x, graph.edge_index), dim=1)


model = Net()
model = graft.attach(model, data)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(setting.epochs):
    model.train()
    optimizer.zero_grad()
    loss = F.nll_loss(model(data)[data.train_mask], data.y[data.train_mask])
    loss.backward()
    optimizer.step()

    model.eval()
    with torch.no_grad():
        is_right = model(data).argmax(dim=-1) == data.y
    setting.report(loss, is_right[data.val_mask].sum() / data.val_mask.sum())
