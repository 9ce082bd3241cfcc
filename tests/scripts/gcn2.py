"""GCNII on a sparse adjacency with weights."""

import torch
import torch.nn.functional as F
import torch_geometric.transforms as T
from _setting import setting
from torch_geometric.nn import GCN2Conv

import graft

data = T.Compose([T.GCNNorm(), T.ToSparseTensor(layout=torch.sparse_csr)])(setting.data())


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.into = torch.nn.Linear(data.num_features, setting.hidden)
        self.convs = torch.nn.ModuleList(
            GCN2Conv(setting.hidden, alpha=0.1, theta=0.5, layer=layer, normalize=False) for layer in range(1, 9)
        )
        self.out = torch.nn.Linear(setting.hidden, setting.classes)

    def forward(self, x, adj_t):
        x = start = self.into(F.dropout(x, setting.dropout, self.training)).relu()
        for conv in self.convs:
            x = conv(F.dropout(x, setting.dropout, self.training), start, adj_t).relu()
        return self.out(x).log_softmax(dim=-1)


model = Net()
model = graft.attach(model, data)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(setting.epochs):
    model.train()
    optimizer.zero_grad()
    loss = F.nll_loss(model(data.x, data.adj_t)[data.train_mask], data.y[data.train_mask])
    loss.backward()
    optimizer.step()

    model.eval()
    with torch.no_grad():
        is_right = model(data.x, data.adj_t).argmax(dim=-1) == data.y
    setting.report(loss, is_right[data.val_mask].sum() / data.val_mask.sum())
