"""Tries every convolution of the installed PyG in Graft, and prints the table of docs/convolutions.md.

Each is put between two linear layers, with the arguments that it needs, and trained beside plain PyG for a few epochs.
Under mpirun it compares on that many ranks.
"""

import copy
import inspect
import tempfile
import warnings
from collections.abc import Callable
from typing import Any

import torch
import torch_geometric
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import conv

import graft

WIDTH = 8
EPOCHS = 3
TOLERANCE = 1e-4

Call = Callable[[nn.Module, torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


def mlp(inputs: int, outputs: int = WIDTH) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.Tanh(), nn.Linear(WIDTH, outputs))


def arguments_for(name: str) -> dict[str, Any]:
    """Values for whichever of these parameters a convolution needs."""
    networks = {"EdgeConv": mlp(2 * WIDTH), "NNConv": mlp(1, WIDTH * WIDTH)}
    return {
        **dict.fromkeys(("in_channels", "out_channels", "channels", "hidden_channels", "in_channel"), WIDTH),
        **dict.fromkeys(("K", "filter_size", "kernel_size", "num_layers", "k", "num_relations"), 2),
        **dict.fromkeys(("dim", "edge_dim"), 1),
        **dict.fromkeys(("mlp_h", "mlp_f", "mlp_g"), None),
        "alpha": 0.2,
        "nn": networks.get(name) or mlp(WIDTH),
        "conv": conv.SAGEConv(WIDTH, WIDTH),
        "aggregators": ["mean", "min", "max", "std"],
        "scalers": ["identity", "amplification"],
        "deg": torch.tensor([1, 2, 4, 2]),
        "first_aggr": True,
    }


EXTRA_ARGUMENTS: dict[str, Callable[[], dict[str, Any]]] = {
    "DNAConv(groups=2)": lambda: {"heads": 2, "groups": 2},
    "GINEConv": lambda: {"edge_dim": 1},
    "PointGNNConv": lambda: {"mlp_h": mlp(WIDTH, 3), "mlp_f": mlp(WIDTH + 3), "mlp_g": mlp(WIDTH)},
    "PointNetConv": lambda: {"local_nn": mlp(WIDTH + 3)},
    "PPFConv": lambda: {"local_nn": mlp(WIDTH + 4)},
}
CALLS: dict[str, Call] = {
    **dict.fromkeys(("GCN2Conv", "FAConv"), lambda layer, x, edges, _: layer(x, x, edges)),
    **dict.fromkeys(
        ("GINEConv", "GMMConv", "NNConv", "PDNConv"), lambda layer, x, edges, w: layer(x, edges, w.view(-1, 1))
    ),
    **dict.fromkeys(
        ("PointGNNConv", "PointNetConv", "PointTransformerConv"), lambda layer, x, edges, _: layer(x, x[:, :3], edges)
    ),
    **dict.fromkeys(
        ("RGCNConv", "FastRGCNConv", "RGATConv"), lambda layer, x, edges, w: layer(x, edges, (w > 1).long())
    ),
    "PPFConv": lambda layer, x, edges, _: layer(x, x[:, :3], x[:, 3:6], edges),
    "DNAConv": lambda layer, x, edges, _: layer(torch.stack([x, x.tanh()], 1), edges),
    "SignedConv": lambda layer, x, edges, w: layer(x, edges[:, w > 1], edges[:, w <= 1]),
}
FOR_TYPED_GRAPHS = {"HANConv", "HEATConv", "HGTConv", "HeteroConv"}  # the page describes these in its introduction
NOT_TRIED = {
    "it finds its own edges among all vertices": ("DynamicEdgeConv", "GravNetConv", "XConv"),
    "it needs cuGraph or dgNN, and their form of a graph": (
        *("CuGraphGATConv", "CuGraphRGCNConv", "CuGraphSAGEConv", "FusedGATConv"),
    ),
    "it runs in torch-sparse or torch-spline-conv, on the whole graph": ("PANConv", "SplineConv"),
    "it takes a hypergraph or a mesh, whose rows are not vertices": ("HypergraphConv", "MeshCNNConv"),
    "it numbers the colours of all vertices in one table": ("WLConv",),
}


class Wrapped(nn.Module):
    def __init__(self, name: str, features: int, classes: int) -> None:
        super().__init__()
        kind = getattr(conv, name.partition("(")[0])
        needed = [key for key, one in inspect.signature(kind).parameters.items() if one.default is one.empty]
        arguments = {key: value for key, value in arguments_for(name).items() if key in needed}
        self.first = nn.Linear(features, WIDTH)
        self.conv = kind(**arguments | EXTRA_ARGUMENTS.get(name, dict)())
        self.last = nn.LazyLinear(classes)
        self.call = CALLS.get(kind.__name__, lambda layer, x, edges, _: layer(x, edges))

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor, edge_weight: torch.Tensor) -> torch.Tensor:
        return self.last(self.call(self.conv, self.first(x), edge_index, edge_weight))


def sample_graph(vertices: int = 120) -> Data:
    edge_index = torch.randint(vertices, (2, 5 * vertices)).unique(dim=1)
    split = torch.arange(vertices) % 3
    return Data(
        x=torch.randn(vertices, 5),
        edge_index=edge_index,
        edge_weight=torch.rand(edge_index.size(1)) + 0.5,
        y=torch.randint(3, (vertices,)),
        **{f"{name}_mask": split == number for number, name in enumerate(("train", "val", "test"))},
    )


def plain_losses(model: nn.Module, data: Data) -> list[float]:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    losses = []
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        scores = model(data.x, data.edge_index, data.edge_weight)
        loss = nn.functional.cross_entropy(scores[data.train_mask], data.y[data.train_mask])
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def verdict_on(name: str, folder: str) -> str:
    """Empty for one that is exact, and else the reason for refusing it. Raises AssertionError if it is neither."""
    for reason, names in NOT_TRIED.items():
        if name in names:
            return reason
    torch.manual_seed(0)
    data = sample_graph()
    model = Wrapped(name, data.num_features, 3)
    with torch.no_grad():
        model.eval()(data.x, data.edge_index, data.edge_weight)  # which gives the last layer its size

    trained = copy.deepcopy(model)
    overrides = {"train.epochs": EPOCHS, "output": f"{folder}/{name}", "plan.drop_ranks": False}
    try:
        run = graft.train(data, trained, overrides, optimizer=lambda own: torch.optim.SGD(own, lr=0.1), progress=False)
    except graft.InputError as error:
        assert "cannot run exactly" in str(error), error
        return str(error).rpartition("): ")[2].partition(";")[0]

    losses = [line["loss"] for line in run.metrics]
    torch.testing.assert_close(losses, plain_losses(model.train(), data), rtol=TOLERANCE, atol=0)
    torch.testing.assert_close(trained.state_dict(), model.state_dict(), rtol=TOLERANCE, atol=TOLERANCE / 10)
    return ""


def table() -> str:
    names = sorted(set(conv.__all__) - {"MessagePassing"} - FOR_TYPED_GRAPHS)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        verdicts = {name: verdict_on(name, folder) for name in sorted({*names, *EXTRA_ARGUMENTS})}
    exact = [f"`{name}`" for name in names if not verdicts[name]]
    by_reason: dict[str, list[str]] = {}
    for name, reason in verdicts.items():
        by_reason.setdefault(reason, []).append(f"`{name}`")
    refused = [f"| {', '.join(group)} | {reason} |" for reason, group in by_reason.items() if reason]
    return "\n".join(
        [
            f"## Exact\n\n{len(exact)} of the {len(names)} for plain graphs in PyG {torch_geometric.__version__}:\n",
            ", ".join(exact) + ".",
            "\n## Refused\n\n| Convolution | Reason |\n|---|---|",
            *refused,
        ]
    )


if __name__ == "__main__":
    text = table()
    if graft.rank() == 0:
        print(text)
