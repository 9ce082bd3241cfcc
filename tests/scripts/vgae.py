"""A variational graph autoencoder, which keeps its means and spreads for a later call."""

import torch
import torch_geometric.transforms as T
from _setting import setting
from torch_geometric.nn import VGAE, GCNConv

import graft

split = T.RandomLinkSplit(0.05, 0.1, is_undirected=True, split_labels=True, add_negative_train_samples=False)
train, _, test = split(setting.data())


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = GCNConv(train.num_features, setting.hidden)
        self.mean, self.spread = (GCNConv(setting.hidden, setting.hidden // 2) for _ in range(2))

    def forward(self, x, edge_index):
        x = self.first(x, edge_index).relu()
        return self.mean(x, edge_index), self.spread(x, edge_index)


model = VGAE(Encoder())
model = graft.attach(model, train)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(setting.epochs):
    model.train()
    optimizer.zero_grad()
    z = model.encode(train.x, train.edge_index)
    loss = model.recon_loss(z, train.pos_edge_label_index) + model.kl_loss() / train.num_nodes
    loss.backward()
    optimizer.step()

    model.eval()
    with torch.no_grad():
        z = model.encode(test.x, test.edge_index)
        setting.report(loss, *model.test(z, test.pos_edge_label_index, test.neg_edge_label_index))
