"""Deep Graph Infomax, which shuffles the rows and needs no labels."""

import torch
from _setting import setting
from torch_geometric.nn import DeepGraphInfomax, GCNConv

import graft

data = setting.data()


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.act = GCNConv(data.num_features, setting.hidden), torch.nn.PReLU(setting.hidden)

    def forward(self, x, edge_index):
        return self.act(self.conv(x, edge_index))


def shuffled(x, edge_index):
    return x[torch.randperm(x.size(0), device=x.device)], edge_index


model = DeepGraphInfomax(setting.hidden, Encoder(), lambda z, *_: z.mean(dim=0).sigmoid(), shuffled)
model = graft.attach(model, data)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(setting.epochs):
    optimizer.zero_grad()
    loss = model.loss(*model(data.x, data.edge_index))
    loss.backward()
    optimizer.step()
    setting.report(loss.item())

model.eval()
z, _, _ = model(data.x, data.edge_index)
setting.report(model.test(z[data.train_mask], data.y[data.train_mask], z[data.test_mask], data.y[data.test_mask]))
