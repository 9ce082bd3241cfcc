"""Train in one process beside DGL and PyG, on the same number of threads."""

import argparse
import itertools
import os
import sys
from pathlib import Path

import numpy as np
from common import CORES, DGL_PYTHON, HERE, Record, cost_of, graph, job, json_of, last_run, output_of
from results import Comparison, Cost, Table, beside_peers, show

HIDDEN = 256


def train(name: str, model: str, *overrides: str) -> Record:
    output_of(["graft", "train", *job(name, model, *overrides)])
    return last_run()


def floor_seconds(name: str, model: str, rates: Record) -> float:
    """Dense FLOPs at LibTorch's GEMM rate, plus aggregated bytes at the memory rate, without the first aggregation."""
    (vertices, features), edges = (
        np.load(graph(name) / f"{array}.npy", mmap_mode="r").shape for array in ("x", "edge_index")
    )
    classes = int(np.load(graph(name) / "y.npy").max()) + 1
    weights = 1 if model == "gcn" else 2
    flops = 2 * vertices * weights * (2 * features * HIDDEN + 3 * HIDDEN * HIDDEN + 3 * HIDDEN * classes)
    aggregated = 2 * 4 * (edges[1] + (vertices if model == "gcn" else 0)) * (HIDDEN + classes)
    return float(flops / rates["gemm_flops"] + aggregated / rates["memory_bytes"])


def machine_rates(threads: int) -> Record:
    return json_of([sys.executable, HERE / "peer_kernels.py", "rates", f"--threads={threads}"])


def compare(name: str, model: str, peer_epochs: int = 3, heads: int = 4) -> tuple[Comparison, list[float]]:
    """A training step, and the seconds that the faster peer and Graft take to evaluate. Only GAT has heads."""
    peer: list[str | Path] = [graph(name), f"--model={model}", f"--heads={heads}", f"--epochs={peer_epochs}"]
    dgl = json_of([DGL_PYTHON, HERE / "peer_single.py", "dgl", *peer])
    own = train(name, model, *([f"model.heads={heads}"] if model == "gat" else []))
    pyg = json_of([sys.executable, HERE / "peer_single.py", "pyg", *peer])
    peers = {peer: Cost(run["epoch_seconds"], run["peak_mib"]) for peer, run in (("DGL", dgl), ("PyG", pyg))}
    evaluation = [min(dgl["eval_seconds"], pyg["eval_seconds"]), own["metrics"][-1]["eval_seconds"]]
    return Comparison(name, model, peers, cost_of(own)), evaluation


def headroom(case: Comparison, threads: int) -> list[float]:
    """The step without pruning, beside its floor; and what the threads gain, beside what they gain in a GEMM."""
    whole = train(case.graph, case.model, "plan.prune=false")["epoch_seconds"]
    gain = train(case.graph, case.model, "threads=1", "train.epochs=4")["epoch_seconds"] / case.graft.seconds
    one_rates, rates = machine_rates(1), machine_rates(threads)
    gemm_gain = rates["gemm_flops"] / one_rates["gemm_flops"]
    return [whole, whole / floor_seconds(case.graph, case.model, rates), gain, gemm_gain, gain / gemm_gain]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["citation", "dense", "retail"])
    parser.add_argument("--models", nargs="+", default=["gcn", "sage"])
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--peer-epochs", type=int, default=3)
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(args.threads)
    cases, details = [], []
    for name, model in itertools.product(args.graphs, args.models):
        case, evaluation = compare(name, model, args.peer_epochs)
        cases.append(case)
        details.append([name, model, *evaluation, *headroom(case, args.threads)])
    header = ["peer eval s", "Graft eval s", "no pruning s", "of the floor", "thread gain", "GEMM's gain", "ratio"]
    show(beside_peers(cases), Table(["graph", "model", *header], details))


if __name__ == "__main__":
    main()
