"""A graph autoencoder."""

import torch
import torch_geometric.transforms as T
from _setting import setting
from torch_geometric.nn import GAE, GCNConv

import graft

split = T.RandomLinkSplit(0.05, 0.1, is_undirected=True, split_labels=True, add_negative_train_samples=False)
train, _, test = split(setting.data())


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = GCNConv(train.num_features, setting.hidden)
        self.last = GCNConv(setting.hidden, setting.hidden // 2)

    def forward(self, x, edge_index):
        return self.last(self.first(x, edge_index).relu(), edge_index)


model = GAE(Encoder())
model = graft.attach(model, train)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(setting.epochs):
    model.train()
    optimizer.zero_grad()
    z = model.encode(train.x, train.edge_index)
    loss = model.recon_loss(z, train.pos_edge_label_index)
    loss.backward()
    optimizer.step()

    model.eval()
    with torch.no_grad():
        z = model.encode(test.x, test.edge_index)
        setting.report(loss, *model.test(z, test.pos_edge_label_index, test.neg_edge_label_index))
