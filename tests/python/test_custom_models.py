"""Models written on the public layer API; tests/models/custom_graft.cpp has them."""

import numpy as np
import pytest
import torch
from reference import check_against, tensors
from support import random_graph, with_weights
from torch_geometric.utils import scatter, softmax


class Mixed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.shared, self.last = torch.nn.Linear(13, 19), torch.nn.Linear(19, 19), torch.nn.Linear(19, 5)

    def forward(self, x, edge_index):
        edges = torch.zeros(len(x), len(x)).index_put_(tuple(edge_index.flip(0)), torch.ones(()))
        mean = edges / edges.sum(1, keepdim=True).clamp(min=1)
        looped = edges.clone().fill_diagonal_(1)
        scale = looped.sum(1).rsqrt()
        h = self.first(mean @ x + x).tanh()
        summed = (edges @ self.shared(h).relu() + self.shared.bias).relu()
        h = summed.sigmoid() * ((mean @ h + h) @ self.shared.weight.T)
        return self.last(scale[:, None] * looped * scale @ h)


class OnEdges(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.last = torch.nn.Linear(13, 19), torch.nn.Linear(19, 5)

    def forward(self, x, edge_index, edge_weight):
        (src, dst), w = edge_index, edge_weight[:, None]

        def reduce(rows, how="sum"):
            if how != "max":
                return scatter(rows, dst, dim_size=len(x), reduce=how)
            # From minus infinity, because PyTorch gives the starting value a share of the gradient where it ties.
            most = torch.full((len(x), rows.shape[1]), -torch.inf).scatter_reduce(
                0, dst[:, None].expand_as(rows), rows, "amax"
            )
            return most.masked_fill(most.isinf(), 0)

        h = self.first(reduce(w * x[src]) / reduce(w).clamp(min=1e-9) + x)
        message = w * (h[src] - 2 * h[dst]).sin()
        h = reduce(message, "mean") + reduce(message, "max") + reduce(w * h[src]) / 20
        attention = softmax((h[src] * h[dst]).mean(1, keepdim=True), dst, num_nodes=len(x))
        centred = h - h.mean(0)
        return self.last(reduce(attention * h[src]) + reduce(centred[src], "max") + centred)


@pytest.fixture
def space(space):
    space.program = "custom_graft"
    return space


@pytest.mark.parametrize("density", [1, 0.05])
def test_every_block_function_matches_pytorch(space, density):
    space.use(random_graph(density=density))
    check_against(Mixed(), space, tensors(space.graph), ["model.type=mixed"], [1, 3])


def test_every_edge_function_matches_pytorch(space):
    space.use(with_weights(space.graph))
    check_against(OnEdges(), space, tensors(space.graph), ["model.type=on_edges"], [1, 3, 5])


def test_a_model_registers_its_keys_and_help(space):
    meanings = space.graft("keys", "--markdown").stdout
    assert "`mixed`: a bit of everything." in meanings and "`spice` of `mixed`: how much more." in meanings
    assert "For `appnp`, `mixed`." in meanings
    warnings = space.train("model.type=mixed", "model.hops=3", "model.heads=2").stderr
    assert "model.heads" in warnings and "model.hops" not in warnings


def test_dropout_is_the_same_on_any_rank_count(space):
    np.testing.assert_allclose(
        space.train("model.type=mixed", ranks=4).losses, space.train("model.type=mixed").losses, rtol=1e-4
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("rows", "pass each block the result of the one before"),
        ("blocks", "when it was traced"),
        ("extra", "rank 1: call 1 of the pass is"),
        ("throw", "rank 1: the device is on fire"),
    ],
)
def test_a_fault_on_any_rank_ends_all_with_its_cause(space, monkeypatch, fault, message):
    monkeypatch.setenv("FAULT", fault)
    assert (
        message in space.graft("train", space.config, space.cluster(3), "model.type=faulty", ranks=3, status=1).stderr
    )
