"""Measure how memory and time grow with the graph and fall with the ranks. `limits` and `products` need root."""

import json
import os
import shutil
from collections.abc import Sequence

import numpy as np
from common import CORES, HERE, WORK, Record, graph, job, last_run, measured, output_of, run_parts
from results import Table

from testbed import Quotas, Testbed

PLAN = WORK / "plan"
ALL_RANKS = "plan.drop_ranks=false"
WHOLE = ["plan.prune=false", "train.epochs=3"]


def partition(name: str, *arguments: str) -> tuple[float, float, Record]:
    shutil.rmtree(PLAN, ignore_errors=True)
    seconds, peak = measured(["graft", "partition", *job(name, "gcn", *arguments), "--out", PLAN])
    return seconds, peak, json.loads((PLAN / "plan.json").read_text())


def train(name: str, ranks: int, *overrides: str) -> Record:
    output_of(["mpirun", "-np", str(ranks), "--bind-to", "none", "graft", "train", *job(name, "gcn", *overrides)])
    return last_run()


def largest_peak(run: Record) -> float:
    return float(max(rank["peak_mib"] for rank in run["ranks"]))


def memory() -> Table:
    """The peak of the largest of four ranks against one rank: retail, without pruning"""
    one, four = (largest_peak(train("retail", ranks, *WHOLE, ALL_RANKS)) for ranks in (1, 4))
    return Table(["one rank, MiB", "four ranks, MiB", "ratio"], [[round(one), round(four), four / one]])


def limits() -> Table:
    """The same job on four hosts with memory limits that none could meet alone"""
    hosts = [{"cores": 0.25, "mbit": 1000, "memory_mib": limit} for limit in (1000, 900, 700, 600)]
    (WORK / "limited.json").write_text(json.dumps({"hosts": hosts}))
    with Testbed(WORK / "limited.json") as bed:
        output_of(bed.command(["graft", "train", *job("retail", "gcn", *WHOLE)]))
    return Table(
        ["limit, MiB", "predicted peak", "measured", "error"],
        [
            [
                host["memory_mib"],
                round(rank["predicted_peak_mib"]),
                round(rank["peak_mib"]),
                f"{rank['predicted_peak_mib'] / rank['peak_mib'] - 1:+.0%}",
            ]
            for host, rank in zip(hosts, last_run()["ranks"], strict=True)
        ],
    )


def planning_cost(name: str) -> list[float]:
    """The seconds of planning for 8 ranks, and its memory above that of an idle process and its shards, for an edge."""
    idle = partition("generated", "--parts=1")[1]
    edges = np.load(graph(name) / "edge_index.npy", mmap_mode="r").shape[1]
    os.sync()  # or earlier files would be written out meanwhile
    seconds, peak, _ = partition(name, "--parts=8")
    shards = sum(path.stat().st_size for path in PLAN.glob("shard-*"))
    shutil.rmtree(PLAN)
    return [seconds, 1e9 * seconds / edges, (peak - idle) * 2**20 / edges, shards / edges]


COSTS = ["Seconds", "ns an edge", "Memory, bytes an edge", "Shards, bytes an edge"]


def planning(graphs: Sequence[str] = ("retail", "products")) -> Table:
    """Planning for 8 ranks, beside an epoch on one"""
    rows = []
    for name in graphs:
        cost = planning_cost(name)
        run = train(name, 1, "train.epochs=2")
        rows.append([name, *cost, run["epoch_seconds"], cost[0] / run["epoch_seconds"], round(largest_peak(run))])
    return Table(["Graph", *COSTS, "Epoch, s", "Planning in epochs", "Training, MiB"], rows)


def billion() -> Table:
    """Planning a billion edges for 8 ranks; it needs 16 GB of disk"""
    return Table(COSTS, [planning_cost("billion")])


def train_within(memory_mib: int, name: str, *overrides: str) -> Record:
    """On one rank in a cgroup. A host of the testbed would have only one core."""
    quotas, group = Quotas(), f"graft{os.getpid()}"
    try:
        quotas.add(group, CORES, memory_mib)
        enter = f'echo $$ > {quotas.memory_root / group}/cgroup.procs; exec "$@"'
        output_of(["bash", "-ec", enter, "-", "graft", "train", *job(name, "gcn", *overrides)])
    finally:
        quotas.remove(group)
    return last_run()


def products() -> Table:
    """A graph the size of ogbn-products on one rank, on one within 7 GiB, and on four"""
    epochs = "train.epochs=3"
    runs = {
        "one rank": train("products", 1, epochs),
        "within 7 GiB": train_within(7 * 1024, "products", epochs),
        "four ranks": train("products", 4, epochs, ALL_RANKS),
    }
    return Table(
        ["", "last loss", "epoch, s", "predicted, s", "peaks, MiB", "predicted peaks"],
        [
            [
                name,
                repr(run["metrics"][-1]["loss"]),
                run["epoch_seconds"],
                run["predicted_epoch_seconds"],
                *([round(rank[key]) for rank in run["ranks"]] for key in ("peak_mib", "predicted_peak_mib")),
            ]
            for name, run in runs.items()
        ],
    )


def ranks() -> Table:
    """Two ranks of one thread, against one rank of two"""
    rows = []
    for name in ("citation", "retail"):
        one, two = train(name, 1, "threads=2"), train(name, 2, "threads=1", ALL_RANKS)
        rows.append([name, one["epoch_seconds"], two["epoch_seconds"], two["epoch_seconds"] / one["epoch_seconds"]])
    return Table(["graph", "one rank, s", "two ranks, s", "ratio"], rows)


def coarsening() -> Table:
    """Planning for 8 ranks with and without coarsening before METIS"""
    rows = []
    for name in ("retail", "dense", "cnr-2000"):
        coarse, direct = (partition(name, "--parts=8", *keys) for keys in ([], ["plan.coarsen_edges=2000000000"]))
        change = coarse[2]["predicted_epoch_seconds"] / direct[2]["predicted_epoch_seconds"] - 1
        rows.append([name, direct[0], coarse[0], round(direct[1]), round(coarse[1]), f"{change:+.1%}"])
    return Table(["graph", "METIS alone, s", "coarsened, s", "alone, MiB", "coarsened, MiB", "predicted epoch"], rows)


def pod() -> Table:
    """Planning retail for 1,024 ranks spread over an HPN pod; the epochs are simulated"""
    seconds, peak, plan = partition("retail", f"cluster={HERE.parent / 'examples' / 'hpn.yaml'}", ALL_RANKS)
    shutil.rmtree(PLAN)
    return Table(["seconds", "MiB", "epoch, ms"], [[seconds, round(peak), 1e3 * plan["predicted_epoch_seconds"]]])


if __name__ == "__main__":
    run_parts(__doc__, [memory, limits, planning, products, billion, ranks, coarsening, pod])
