"""GCN's test accuracy over five seeds, on four ranks in two sites, exact and with compression."""

import argparse
import statistics
from collections.abc import Sequence

from common import DATASETS, WORK, last_run, output_of
from results import Table, show

TWO_SITES = "ranks: [{count: 4, dense_gflops: 20, mbit: 1000}]\nuplinks: [{ranks: [1, 3], mbit: 5}]\n"
GRAPHS = {
    "cora": "planetoid/cora.npz",
    "pubmed": "planetoid/pubmed.npz",
    "tolokers": "heterophilous/tolokers.npz",
    "facebook": "musae-facebook",
}


def accuracy(name: str, compress: str, seed: int) -> float:
    # Without replicas, every step's rows cross the slow link, which is the worst case for compression.
    settings = {
        "dataset.undirected": "true",
        "model.layers": 3,
        "train.epochs": 100,
        "train.metrics": "[accuracy]",
        "train.checkpoint_every": 0,
        "train.seed": seed,
        "cluster": WORK / "two-sites.yaml",
        "plan.drop_ranks": "false",
        "plan.replicate": "false",
        "plan.adapt": "false",
        "comm.compress": compress,
        "threads": 1,
        "output": WORK / "run",
        "overwrite": "true",
    }
    train = ["graft", "train", str(DATASETS / GRAPHS[name])]
    output_of(["mpirun", "-np", "4", "--bind-to", "none", *train, *(f"{k}={v}" for k, v in settings.items())])
    return 100 * float(last_run()["test_accuracy"])


def compare(graphs: Sequence[str] = tuple(GRAPHS), compress: str = "int8") -> Table:
    (WORK / "two-sites.yaml").write_text(TWO_SITES)
    rows = []
    for name in graphs:
        exact, rounded = ([accuracy(name, form, seed) for seed in range(5)] for form in ("none", compress))
        largest = max(abs(a - b) for a, b in zip(exact, rounded, strict=True))
        rows.append([name, *(f"{value:.2f}" for value in (statistics.mean(exact), statistics.mean(rounded), largest))])
    return Table(["Graph", "Exact, %", f"`{compress}`, %", "Largest change of one seed"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=list(GRAPHS), choices=list(GRAPHS))
    parser.add_argument("--compress", default="int8", choices=["int8", "bf16"])
    args = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    show(compare(args.graphs, args.compress))


if __name__ == "__main__":
    main()
