"""GCN's test accuracy on the Planetoid graphs over five seeds, on four ranks in two sites, exact and with bf16."""

import argparse
import statistics

from common import DATASETS, HERE, WORK, last_run, output_of
from results import Table, show

TWO_SITES = "ranks: [{count: 4, dense_gflops: 20, mbit: 1000}]\nuplinks: [{ranks: [1, 3], mbit: 20}]\n"


def accuracy(name: str, compress: str, seed: int) -> float:
    # Without replicas, every step's rows cross the slow link, which is the worst case for compression.
    settings = {
        "dataset.path": DATASETS / "planetoid" / f"{name}.npz",
        "cluster": WORK / "two-sites.yaml",
        "plan.drop_ranks": "false",
        "plan.replicate": "false",
        "comm.compress": compress,
        "train.seed": seed,
        "output": WORK / "run",
        "overwrite": "true",
    }
    train = ["graft", "train", str(HERE.parent / "examples" / "cora.yaml")]
    output_of(["mpirun", "-np", "4", "--mca", "btl", "self,sm", *train, *(f"{k}={v}" for k, v in settings.items())])
    return 100 * float(last_run()["test_accuracy"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["cora", "citeseer", "pubmed"])
    args = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    (WORK / "two-sites.yaml").write_text(TWO_SITES)
    rows = []
    for name in args.graphs:
        exact, halved = ([accuracy(name, compress, seed) for seed in range(5)] for compress in ("none", "bf16"))
        largest = max(abs(a - b) for a, b in zip(exact, halved, strict=True))
        rows.append([name, *(f"{value:.2f}" for value in (statistics.mean(exact), statistics.mean(halved), largest))])
    show(Table(["graph", "exact, %", "bf16, %", "largest change of one seed"], rows))


if __name__ == "__main__":
    main()
