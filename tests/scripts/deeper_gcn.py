"""DeeperGCN, with features on the edges and activation checkpoints."""

import torch
from _setting import setting
from torch_geometric.nn import DeepGCNLayer, GENConv

import graft

data = setting.data()
data.edge_attr = torch.rand(data.num_edges, 4)


class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.of_vertices, self.of_edges = torch.nn.Linear(data.num_features, width), torch.nn.Linear(4, width)
        self.layers = torch.nn.ModuleList()
        for number in range(3):
            conv = GENConv(width, width, aggr="softmax", learn_t=True, norm="layer")
            norm, act = torch.nn.LayerNorm(width), torch.nn.ReLU(inplace=True)
            self.layers.append(DeepGCNLayer(conv, norm, act, dropout=setting.dropout, ckpt_grad=number > 0))
        self.out = torch.nn.Linear(width, setting.classes)

    def forward(self, x, edge_index, edge_attr):
        first, edge_attr = self.layers[0], self.of_edges(edge_attr)
        x = first.conv(self.of_vertices(x), edge_index, edge_attr)
        for layer in self.layers[1:]:
            x = layer(x, edge_index, edge_attr)
        return self.out(first.act(first.norm(x)))


model = Net(setting.hidden)
model = graft.attach(model, data)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
criterion = torch.nn.CrossEntropyLoss()
for _ in range(setting.epochs):
    model.train()
    optimizer.zero_grad()
    loss = criterion(model(data.x, data.edge_index, data.edge_attr)[data.train_mask], data.y[data.train_mask])
    loss.backward()
    optimizer.step()

    model.eval()
    with torch.no_grad():
        is_right = model(data.x, data.edge_index, data.edge_attr).argmax(dim=-1) == data.y
    setting.report(loss, is_right[data.val_mask].sum() / data.val_mask.sum())
