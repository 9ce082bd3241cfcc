"""Ratings on a HeteroData, with an embedding for the type that has no features."""

import torch
import torch.nn.functional as F
import torch_geometric.transforms as T
from _setting import setting
from torch_geometric.data import HeteroData
from torch_geometric.nn import SAGEConv, to_hetero

import graft

given, data, RATES = setting.typed_data(), HeteroData(), ("user", "rates", "film")
data["user"].num_nodes, data["film"].x = given["author"].num_nodes, given["paper"].x
data[RATES].edge_index = given["writes"].edge_index
data[RATES].edge_label = given["paper"].y[data[RATES].edge_index[1]].float()
data = T.ToUndirected()(data)
del data["film", "rev_rates", "user"].edge_label
split = T.RandomLinkSplit(
    0.1, 0.1, neg_sampling_ratio=0, edge_types=RATES, rev_edge_types=("film", "rev_rates", "user")
)
train, _, test = split(data)


class Encoder(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.last = SAGEConv((-1, -1), width), SAGEConv((-1, -1), width)

    def forward(self, x, edge_index):
        return self.last(self.first(x, edge_index).relu(), edge_index)


class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.users = torch.nn.Embedding(data["user"].num_nodes, width)
        self.encoder = to_hetero(Encoder(width), data.metadata())
        self.rate = torch.nn.Sequential(torch.nn.Linear(2 * width, width), torch.nn.ReLU(), torch.nn.Linear(width, 1))

    def forward(self, graph):
        z = self.encoder({"user": self.users.weight, "film": graph["film"].x}, graph.edge_index_dict)
        users, films = graph[RATES].edge_label_index
        return self.rate(torch.cat([z["user"][users], z["film"][films]], dim=-1)).view(-1)


model = Net(setting.hidden)
model = graft.attach(model, train)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(setting.epochs):
    optimizer.zero_grad()
    loss = (model(train) - train[RATES].edge_label).square().mean()
    loss.backward()
    optimizer.step()

    with torch.no_grad():
        setting.report(loss, F.mse_loss(model(test).clamp(0, 5), test[RATES].edge_label).sqrt())
