"""Runs one of PyG's models as `graft train` or `graft partition` would a built-in one, or in a plain loop, which
`attach` attaches.

It takes those commands' arguments. model.type is gcn, sage, or the name of a convolution of which it stacks two.
"""

import argparse
import json
import logging
import resource
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric import nn as pyg

LAYERS, HIDDEN, DROPOUT = 3, 256, 0.5  # as in job.yaml
NARROW = 64  # for those that hold tensors of edges by width


class GatedDifference(pyg.MessagePassing):
    def __init__(self) -> None:
        super().__init__(aggr="mean")
        self.gate = nn.Linear(NARROW, NARROW)

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        return x + self.propagate(edge_index, x=x, gate=self.gate(x))

    def message(self, x_i: torch.Tensor, x_j: torch.Tensor, gate_j: torch.Tensor) -> torch.Tensor:
        return gate_j.sigmoid() * (x_j - x_i)


CONVOLUTIONS = {
    "GATv2Conv": lambda: pyg.GATv2Conv(NARROW, NARROW // 4, heads=4),
    "TransformerConv": lambda: pyg.TransformerConv(NARROW, NARROW // 4, heads=4),
    "EdgeConv": lambda: pyg.EdgeConv(pyg.MLP([2 * NARROW, NARROW, NARROW], norm=None)),
    "ResGatedGraphConv": lambda: pyg.ResGatedGraphConv(NARROW, NARROW),
    "GatedDifference": GatedDifference,
}


def make_model(name: str, folder: Path) -> nn.Module:
    features = np.load(folder / "x.npy", mmap_mode="r").shape[1]
    classes = int(np.load(folder / "y.npy").max()) + 1
    if name in ("gcn", "sage"):
        return {"gcn": pyg.GCN, "sage": pyg.GraphSAGE}[name](features, HIDDEN, LAYERS, classes, dropout=DROPOUT)
    stack = [part for _ in range(2) for part in ((CONVOLUTIONS[name](), "x, edge_index -> x"), nn.ReLU())]
    return pyg.Sequential(
        "x, edge_index", [(nn.Linear(features, NARROW), "x -> x"), *stack, nn.Linear(NARROW, classes)]
    )


def train_in_own_loop(model: nn.Module, folder: Path, epochs: int, attached_with: list[str] | None) -> None:
    edges, x, y, train = (
        torch.from_numpy(np.load(folder / f"{name}.npy")) for name in ("edge_index", "x", "y", "train_mask")
    )
    edges, rank = edges.long(), 0
    if attached_with is not None:
        import graft

        model, rank = graft.attach(model, {"x": x, "edge_index": edges}, attached_with), graft.rank()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    seconds = []
    for _ in range(epochs):
        start = time.perf_counter()
        optimizer.zero_grad()
        F.cross_entropy(model(x, edges)[train], y[train]).backward()
        optimizer.step()
        seconds.append(time.perf_counter() - start)
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    if rank == 0:
        print(json.dumps({"epoch_seconds": statistics.median(seconds[1:]), "peak_mib": peak_mib}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["train", "partition", "plain", "attach"])
    parser.add_argument("config")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--out")
    args = parser.parse_args()
    keys = dict(text.split("=", 1) for text in args.overrides)
    folder = Path(keys["dataset.path"])
    model = make_model(keys["model.type"], folder)
    if args.command in ("plain", "attach"):
        of_plans = [text for text in args.overrides if text.startswith(("cluster", "device", "plan.", "comm."))]
        epochs = int(keys.get("train.epochs", 3))
        return train_in_own_loop(model, folder, epochs, of_plans if args.command == "attach" else None)

    import graft  # which plain PyG's memory must not include

    logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(message)s")
    overrides = [text for text in args.overrides if not text.startswith("model.")]
    if args.command == "partition":
        graft.partition(args.config, model, overrides, out=args.out)
    else:
        graft.train(args.config, model, overrides, progress=False)


if __name__ == "__main__":
    main()
