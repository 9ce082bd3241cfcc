"""One of width.py's models in DGL, in plain PyG, or in PyG through Graft; prints the seconds of a training step.

The peers run their fastest documented paths, as in peer_single.py.
"""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

LAYERS, HIDDEN, DROPOUT, HEADS = 3, 256, 0.5, 4  # as in job.yaml
HOPS, ALPHA, THETA = 10, 0.1, 0.5  # Graft's defaults
NORMS: dict[str, Callable[[int], nn.Module]] = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm, "none": nn.Identity}


class Layers:
    """One library's convolutions, and how it calls them."""

    def __init__(self, *, is_dgl: bool, caches: bool) -> None:
        self.is_dgl, self.caches = is_dgl, caches

    def make(self, keys: dict[str, str], inputs: int, outputs: int, *, is_last: bool) -> nn.Module:
        kind, aggr = keys["model.type"], keys.get("model.aggr", "mean")
        head = outputs if is_last else outputs // HEADS
        mlp = nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU(), nn.Linear(outputs, outputs))
        makers: dict[str, Callable[[], nn.Module]]
        if self.is_dgl:
            from dgl import nn as dgl

            makers = {
                "gcn": lambda: dgl.GraphConv(inputs, outputs),
                "sage": lambda: dgl.SAGEConv(inputs, outputs, "mean") if aggr == "mean" else DglMax(inputs, outputs),
                "gin": lambda: dgl.GINConv(mlp),
                "gat": lambda: dgl.GATConv(inputs, head, HEADS, attn_drop=DROPOUT),
                "gatv2": lambda: dgl.GATv2Conv(inputs, head, HEADS, attn_drop=DROPOUT),
                "appnp": lambda: dgl.APPNPConv(HOPS, ALPHA),
            }
        else:
            from torch_geometric import nn as pyg

            makers = {
                "gcn": lambda: pyg.GCNConv(inputs, outputs, cached=self.caches),
                "sage": lambda: pyg.SAGEConv(inputs, outputs, aggr),
                "gin": lambda: pyg.GINConv(mlp),
                "gat": lambda: pyg.GATConv(inputs, head, HEADS, not is_last, dropout=DROPOUT),
                "gatv2": lambda: pyg.GATv2Conv(inputs, head, HEADS, not is_last, dropout=DROPOUT),
                "appnp": lambda: pyg.APPNP(HOPS, ALPHA, cached=self.caches),
            }
        return makers[kind]()

    def gcnii(self, layer: int) -> nn.Module:
        if self.is_dgl:
            from dgl.nn import GCN2Conv as InDgl

            return InDgl(HIDDEN, layer, ALPHA, THETA, bias=False)
        from torch_geometric.nn import GCN2Conv

        return GCN2Conv(HIDDEN, ALPHA, THETA, layer, cached=self.caches)

    def call(self, conv: nn.Module, edges: Any, *rows: torch.Tensor) -> torch.Tensor:
        return conv(edges, *rows) if self.is_dgl else conv(*rows, edges)


class DglMax(nn.Module):
    """PyG's SAGEConv with aggr="max". DGL's own has a further layer before the maximum."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.neighbours, self.root = nn.Linear(inputs, outputs), nn.Linear(inputs, outputs, bias=False)

    def forward(self, graph: Any, h: torch.Tensor) -> torch.Tensor:
        from dgl.ops import copy_u_max

        return self.neighbours(copy_u_max(graph, h).nan_to_num(neginf=0)) + self.root(h)


class Stack(nn.Module):
    def __init__(self, layers: Layers, keys: dict[str, str], widths: list[int]) -> None:
        super().__init__()
        self.layers, self.is_residual = layers, "model.residual" in keys
        self.convs = nn.ModuleList(
            layers.make(keys, a, b, is_last=at == LAYERS - 1) for at, (a, b) in enumerate(pairwise(widths))
        )
        self.norms = nn.ModuleList(NORMS[keys.get("model.norm", "none")](HIDDEN) for _ in range(LAYERS - 1))

    def forward(self, x: torch.Tensor, edge_index: Any) -> torch.Tensor:
        for at, norm in enumerate(self.norms):
            h = norm(self.layers.call(self.convs[at], edge_index, x).flatten(1))
            h = F.dropout(h.relu(), DROPOUT, self.training)
            x = x + h if self.is_residual and at > 0 else h
        scores = self.layers.call(self.convs[-1], edge_index, x)
        return scores.mean(1) if scores.dim() == 3 else scores


class PropagatedMlp(nn.Module):
    def __init__(self, layers: Layers, keys: dict[str, str], widths: list[int]) -> None:
        super().__init__()
        self.layers = layers
        self.lins = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths))
        self.hops = layers.make(keys, 1, 1, is_last=True) if keys["model.type"] == "appnp" else None

    def forward(self, x: torch.Tensor, edge_index: Any) -> torch.Tensor:
        for at in range(LAYERS - 1):
            x = F.dropout(self.lins[at](x).relu(), DROPOUT, self.training)
        scores = self.lins[-1](x)
        return scores if self.hops is None else self.layers.call(self.hops, edge_index, scores)


class Gcnii(nn.Module):
    def __init__(self, layers: Layers, _: dict[str, str], widths: list[int]) -> None:
        super().__init__()
        self.layers = layers
        self.first, self.last = nn.Linear(widths[0], HIDDEN), nn.Linear(HIDDEN, widths[-1])
        self.convs = nn.ModuleList(layers.gcnii(layer + 1) for layer in range(LAYERS))

    def forward(self, x: torch.Tensor, edge_index: Any) -> torch.Tensor:
        x = initial = self.first(x).relu()
        for conv in self.convs:
            x = self.layers.call(conv, edge_index, F.dropout(x, DROPOUT, self.training), initial).relu()
        return self.last(F.dropout(x, DROPOUT, self.training))


def edges_for(peer: str, kind: str, edges: torch.Tensor, vertices: int) -> Any:
    if peer == "dgl":
        import dgl

        graph = dgl.graph((edges[0], edges[1]), num_nodes=vertices).int()
        graph = graph if kind in ("sage", "gin") else graph.add_self_loop()
        graph.create_formats_()
        return graph
    from torch_geometric.utils import to_torch_csr_tensor

    return edges if kind.startswith("gat") else to_torch_csr_tensor(edges.flip(0), size=(vertices, vertices))


def step_seconds(peer: str, folder: Path, keys: dict[str, str]) -> float:
    edges, x, y, train = (
        torch.from_numpy(np.load(folder / f"{name}.npy")) for name in ("edge_index", "x", "y", "train_mask")
    )
    kind, widths = keys["model.type"], [x.shape[1], *[HIDDEN] * (LAYERS - 1), int(y.max()) + 1]
    make = {"mlp": PropagatedMlp, "appnp": PropagatedMlp, "gcnii": Gcnii}.get(kind, Stack)
    model: torch.nn.Module = make(Layers(is_dgl=peer == "dgl", caches=peer == "pyg"), keys, widths)
    if peer == "graft":
        import graft

        with tempfile.TemporaryDirectory() as output:
            settings = {"train.epochs": 6, "train.eval_every": 0, "plan.cache": False, "output": output}
            return float(graft.train(folder, model, settings, progress=False).summary["epoch_seconds"])

    graph, optimizer, seconds = edges_for(peer, kind, edges, len(x)), torch.optim.Adam(model.parameters(), lr=0.01), []
    for _ in range(3):
        start = time.perf_counter()
        optimizer.zero_grad()
        F.cross_entropy(model(x, graph)[train], y[train]).backward()
        optimizer.step()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


if __name__ == "__main__":
    overrides = dict(text.split("=") for text in sys.argv[3:])
    print(json.dumps({"epoch_seconds": step_seconds(sys.argv[1], Path(sys.argv[2]), overrides)}))
