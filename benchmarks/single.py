"""Train in one process beside DGL and PyG, on the same number of threads."""

import argparse
import itertools
import os
import statistics
import sys

import numpy as np
from common import DGL_PYTHON, HERE, Record, graph, job, json_of, last_run, output_of, print_table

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["citation", "dense", "retail"])
    parser.add_argument("--models", nargs="+", default=["gcn", "sage"])
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--peer-epochs", default="3")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(args.threads)
    times, others = [], []
    for name, model in itertools.product(args.graphs, args.models):
        peer_arguments = [graph(name), "--model", model, "--epochs", args.peer_epochs]
        dgl = json_of([DGL_PYTHON, HERE / "peer_single.py", "dgl", *peer_arguments])
        pruned, whole = train(name, model), train(name, model, "plan.prune=false")
        one, one_rates, rates = (
            train(name, model, "threads=1", "train.epochs=4"),
            machine_rates(1),
            machine_rates(args.threads),
        )
        pyg = json_of([sys.executable, HERE / "peer_single.py", "pyg", *peer_arguments])
        seconds, peak = pruned["epoch_seconds"], pruned["ranks"][0]["peak_mib"]
        peer = min(dgl["epoch_seconds"], pyg["epoch_seconds"])
        floor = floor_seconds(name, model, rates)
        times.append(
            [
                name,
                model,
                dgl["epoch_seconds"],
                pyg["epoch_seconds"],
                seconds,
                peer / seconds,
                whole["epoch_seconds"],
                whole["epoch_seconds"] / floor,
                min(dgl["eval_seconds"], pyg["eval_seconds"]),
                whole["metrics"][-1]["eval_seconds"],
            ]
        )
        gain, gemm_gain = one["epoch_seconds"] / seconds, rates["gemm_flops"] / one_rates["gemm_flops"]
        others.append(
            [
                name,
                model,
                dgl["peak_mib"],
                pyg["peak_mib"],
                round(peak),
                peak / min(dgl["peak_mib"], pyg["peak_mib"]),
                gain,
                gemm_gain,
                gain / gemm_gain,
            ]
        )
    print_table(
        [
            "graph",
            "model",
            "DGL s",
            "PyG s",
            "Graft s",
            "speed-up",
            "no pruning s",
            "of the floor",
            "peer eval s",
            "Graft eval s",
        ],
        times,
    )
    print(f"\nGeometric mean speed-up: {statistics.geometric_mean(row[5] for row in times):.2f}")
    print_table(
        ["graph", "model", "DGL MiB", "PyG MiB", "Graft MiB", "of the smaller", "thread gain", "GEMM's gain", "ratio"],
        others,
    )


if __name__ == "__main__":
    main()
