"""Train GAT in one process beside DGL and PyG, on the same number of threads."""

import argparse
import os
import statistics
import sys
from pathlib import Path

from common import DGL_PYTHON, HERE, graph, job, json_of, last_run, output_of, print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["facebook", "github", "citation"])
    parser.add_argument("--heads", default="4")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(len(os.sched_getaffinity(0)))
    rows, gains = [], []
    for name in args.graphs:
        peer: list[str | Path] = [graph(name), "--model=gat", f"--heads={args.heads}", "--epochs=3"]
        dgl = json_of([DGL_PYTHON, HERE / "peer_single.py", "dgl", *peer])
        output_of(["graft", "train", *job(name, "gat", f"model.heads={args.heads}")])
        own = last_run()
        pyg = json_of([sys.executable, HERE / "peer_single.py", "pyg", *peer])
        seconds = [run["epoch_seconds"] for run in (dgl, pyg, own)]
        gains.append(min(seconds[:2]) / seconds[2])
        rows.append([name, *seconds, gains[-1], dgl["peak_mib"], pyg["peak_mib"], round(own["ranks"][0]["peak_mib"])])
    print_table(["graph", "DGL s", "PyG s", "Graft s", "speed-up", "DGL MiB", "PyG MiB", "Graft MiB"], rows)
    print(f"\nGeometric mean speed-up: {statistics.geometric_mean(gains):.2f}")


if __name__ == "__main__":
    main()
