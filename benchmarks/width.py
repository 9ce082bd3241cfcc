"""Time every built-in model for vertices, through the command and as PyG's modules, beside DGL and plain PyG."""

import argparse
import statistics
import sys
from collections.abc import Sequence

from common import DGL_PYTHON, HERE, graph, job, json_of, last_run, output_of
from results import Table, show

MODELS = {
    "GCN": ["gcn"],
    "GCN, batch norm": ["gcn", "model.norm=batch"],
    "SAGE, layer norm, residual": ["sage", "model.norm=layer", "model.residual=true"],
    "SAGE, max": ["sage", "model.aggr=max"],
    "GIN": ["gin"],
    "GAT": ["gat", "model.heads=4"],
    "GATv2": ["gatv2", "model.heads=4"],
    "GCNII": ["gcnii"],
    "APPNP": ["appnp"],
    "MLP": ["mlp"],
}
# The peers' tensors of edges by width need over 20 GiB there.
TOO_LARGE = {("citation", "GATv2"): ("dgl", "pyg"), ("citation", "GAT"): ("pyg",)}


def seconds_in(peer: str, name: str, model: str) -> float | None:
    if peer in TOO_LARGE.get((name, model), ()):
        return None
    kind, *keys = MODELS[model]
    python = DGL_PYTHON if peer == "dgl" else sys.executable
    run = json_of([python, HERE / "peer_width.py", peer, graph(name), f"model.type={kind}", *keys])
    return float(run["epoch_seconds"])


def compare(graphs: Sequence[str], models: Sequence[str], *, with_peers: bool = True) -> Table:
    rows, gains, ratios = [], [], []
    for name in graphs:
        for model in models:
            output_of(["graft", "train", *job(name, *MODELS[model])])
            own, python = last_run()["epoch_seconds"], seconds_in("graft", name, model)
            peers = [seconds_in(peer, name, model) if with_peers else None for peer in ("dgl", "pyg")]
            gain = min((seconds / own for seconds in peers if seconds), default=None)
            rows.append([name, model, *peers, own, gain, python, python / own])
            gains += [gain] if gain else []
            ratios.append(python / own)
    return Table(
        ["Graph", "Model", "DGL, s", "PyG, s", "Graft, s", "Speed-up", "Through Python, s", "Ratio"],
        rows,
        f"By the geometric mean, Graft is {statistics.geometric_mean(gains or [1]):.1f} times as fast as the faster "
        f"peer, and a Python model takes {statistics.geometric_mean(ratios):.2f} times as long as the built-in one.",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["github", "citation"])
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=list(MODELS))
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    args = parser.parse_args()
    show(compare(args.graphs, args.models, with_peers=not args.alone))


if __name__ == "__main__":
    main()
