"""An ordinary PyG script with one line added. Run it as it is, or under mpirun."""

import torch
import torch.nn.functional as F
from torch_geometric import seed_everything
from torch_geometric.datasets import FakeDataset
from torch_geometric.nn import GraphSAGE
from torch_geometric.transforms import RandomNodeSplit

import graft

seed_everything(0)
data = RandomNodeSplit(num_val=0, num_test=0.3)(FakeDataset(avg_num_nodes=2000, num_classes=3, task="node")[0])
model = GraphSAGE(data.num_features, 32, num_layers=2, out_channels=3, dropout=0.3)

model = graft.attach(model, data)

optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(50):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask])
    loss.backward()
    optimizer.step()

is_right = model.eval()(data.x, data.edge_index).argmax(1) == data.y
accuracy = is_right[data.test_mask].float().mean()
if graft.rank() == 0:
    print(f"Test accuracy: {accuracy:.3f}")
