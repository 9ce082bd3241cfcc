"""MixHop, with batch norms and a scheduler."""

import torch
import torch.nn.functional as F
from _setting import setting
from torch_geometric.nn import BatchNorm, MixHopConv

import graft

data = setting.data()


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        widths = data.num_features, 3 * setting.hidden
        self.convs = torch.nn.ModuleList(MixHopConv(width, setting.hidden, powers=[0, 1, 2]) for width in widths)
        self.norms = torch.nn.ModuleList(BatchNorm(3 * setting.hidden) for _ in widths)
        self.out = torch.nn.Linear(3 * setting.hidden, setting.classes)

    def forward(self, x, edge_index):
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = F.dropout(norm(conv(x, edge_index)), setting.dropout, self.training)
        return self.out(x)


model = Net()
model = graft.attach(model, data)
optimizer = torch.optim.SGD(model.parameters(), lr=0.2, weight_decay=0.005)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=2, gamma=0.5)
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
    scheduler.step()
