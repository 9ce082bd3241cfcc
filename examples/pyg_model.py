"""Trains an ordinary PyG model with Graft. Run it as it is, or under mpirun."""

import torch
import torch.nn.functional as F
from torch_geometric.data import Data
from torch_geometric.nn import GATv2Conv, SAGEConv
from torch_geometric.utils import stochastic_blockmodel_graph

import graft

COMMUNITIES, SIZE, FEATURES = 4, 500, 16


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = SAGEConv(FEATURES, 32)
        self.second = GATv2Conv(32, 8, heads=4)
        self.classify = torch.nn.Linear(32, COMMUNITIES)

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        h = F.dropout(self.first(x, edge_index).relu(), 0.3, self.training)
        return self.classify(h + self.second(h, edge_index).relu())


# Communities whose own features say little about them. Graft draws a split, since the data has no masks.
torch.manual_seed(0)
y = torch.arange(COMMUNITIES).repeat_interleave(SIZE)
edge_index = stochastic_blockmodel_graph([SIZE] * COMMUNITIES, 0.002 + 0.02 * torch.eye(COMMUNITIES))
data = Data(x=torch.randn(len(y), FEATURES) + 0.7 * F.one_hot(y, FEATURES), edge_index=edge_index, y=y)

model = Net()
run = graft.train(data, model, {"train.epochs": 50})
if graft.rank() == 0:
    print(f"The report is in {run.output}. Test accuracy: {run.summary['test_accuracy']:.3f}")
