"""An attached model in plain torch, for an environment that has only the wheel."""

import copy

import torch

import graft


class Net(torch.nn.Linear):
    def forward(self, x, edge_index):
        h = super().forward(x)
        return h.new_zeros(h.shape).index_add(0, edge_index[1], h[edge_index[0]])


torch.manual_seed(0)
x, edge_index, plain = torch.randn(500, 8), torch.randint(500, (2, 2000)).unique(dim=1), Net(8, 3)
model = graft.attach(copy.deepcopy(plain), {"x": x, "edge_index": edge_index})
for one in (model, plain):
    one(x, edge_index).square().mean().backward()
torch.testing.assert_close(model.weight.grad, plain.weight.grad)
assert len(graft.summary(model)["ranks"]) == graft.size() == 2
