"""Link prediction on a RandomLinkSplit, with new negatives in each epoch."""

import torch
import torch_geometric.transforms as T
from _setting import setting
from sklearn.metrics import roc_auc_score
from torch_geometric.nn import GCNConv
from torch_geometric.utils import negative_sampling

import graft

train, val, _ = T.RandomLinkSplit(0.05, 0.1, is_undirected=True, add_negative_train_samples=False)(setting.data())


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = GCNConv(train.num_features, setting.hidden), GCNConv(setting.hidden, setting.hidden)

    def encode(self, x, edge_index):
        return self.last(self.first(x, edge_index).relu(), edge_index)

    def decode(self, z, edge_label_index):
        return (z[edge_label_index[0]] * z[edge_label_index[1]]).sum(dim=-1)


model = Net()
model = graft.attach(model, train)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
criterion = torch.nn.BCEWithLogitsLoss()
for _ in range(setting.epochs):
    optimizer.zero_grad()
    z = model.encode(train.x, train.edge_index)
    negatives = negative_sampling(train.edge_index, train.num_nodes, train.edge_label_index.size(1))
    labels = torch.cat([train.edge_label, train.edge_label.new_zeros(negatives.size(1))])
    loss = criterion(model.decode(z, torch.cat([train.edge_label_index, negatives], dim=-1)).view(-1), labels)
    loss.backward()
    optimizer.step()

    with torch.no_grad():
        scores = model.decode(model.encode(val.x, val.edge_index), val.edge_label_index).sigmoid()
    setting.report(loss, roc_auc_score(val.edge_label.cpu().numpy(), scores.cpu().numpy()))
