"""SuperGAT, whose layers sample edges and keep a loss of their own."""

import torch
import torch.nn.functional as F
from _setting import setting
from torch_geometric.nn import SuperGATConv

import graft

data = setting.data()


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        options = {"heads": 4, "attention_type": "MX", "edge_sample_ratio": 0.8, "is_undirected": True}
        self.first = SuperGATConv(data.num_features, setting.hidden // 4, **options)
        self.last = SuperGATConv(setting.hidden, setting.classes, concat=False, **options)

    def forward(self, x, edge_index):
        x = F.dropout(F.elu(self.first(x, edge_index)), setting.dropout, self.training)
        scores = F.log_softmax(self.last(x, edge_index), dim=-1)
        return scores, self.first.get_attention_loss() + self.last.get_attention_loss()


model = Net()
model = graft.attach(model, data)
optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
for _ in range(setting.epochs):
    model.train()
    optimizer.zero_grad()
    scores, attention_loss = model(data.x, data.edge_index)
    loss = F.nll_loss(scores[data.train_mask], data.y[data.train_mask])
    loss += 4 * attention_loss
    loss.backward()
    optimizer.step()

    model.eval()
    scores, _ = model(data.x, data.edge_index)
    setting.report(loss, scores[data.val_mask].max(1)[1].eq(data.y[data.val_mask]).sum().item())
