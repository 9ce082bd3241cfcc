"""Time a step of R-GCN in PyG or DGL, with two layers of the width 64; prints one JSON line."""

import json
import resource
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

Layers = tuple[list[torch.nn.Module], Callable[[torch.nn.Module, torch.Tensor], torch.Tensor]]


def pyg_layers(widths: list[tuple[int, int]], edges: torch.Tensor, types: torch.Tensor, _: int) -> Layers:
    from torch_geometric.nn import RGCNConv

    convs = [RGCNConv(a, b, int(types.max()) + 1, is_sorted=True) for a, b in widths]
    return convs, lambda conv, h: conv(h, edges, types)


def dgl_layers(widths: list[tuple[int, int]], edges: torch.Tensor, types: torch.Tensor, vertices: int) -> Layers:
    import dgl

    graph, relations = dgl.graph((edges[0], edges[1]), num_nodes=vertices), int(types.max()) + 1
    graph.create_formats_()
    _, bundles, sizes = (edges[1] * relations + types).unique(return_inverse=True, return_counts=True)
    norm = 1 / sizes[bundles].unsqueeze(1)
    convs = [dgl.nn.RelGraphConv(a, b, relations) for a, b in widths]
    return convs, lambda conv, h: conv(graph, h, types, norm, presorted=True)


def main(peer: str, folder: Path) -> None:
    names = ("edge_index", "edge_type", "x", "y", "train_mask")
    edges, types, x, y, train = (torch.from_numpy(np.load(folder / f"{name}.npy")) for name in names)
    widths = [(x.shape[1], 64), (64, int(y.max()) + 1)]
    (first, last), apply = {"pyg": pyg_layers, "dgl": dgl_layers}[peer](widths, edges, types, len(x))
    optimizer, seconds = torch.optim.Adam([*first.parameters(), *last.parameters()], lr=0.01), []
    for _ in range(3):
        start = time.perf_counter()
        optimizer.zero_grad()
        F.cross_entropy(apply(last, F.dropout(apply(first, x).relu_(), 0.5))[train], y[train]).backward()
        optimizer.step()
        seconds.append(time.perf_counter() - start)
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(json.dumps({"seconds": statistics.median(seconds[1:]), "peak_mib": peak_mib}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
