"""Measure how memory and time grow with the graph and fall with the ranks. The part `limits` needs root."""

import json
import os
import shutil

from common import HERE, WORK, Record, graph, job, last_run, measured, output_of, print_table, run_parts

from testbed import Testbed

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


def memory() -> None:
    """The peak of the largest of four ranks against one rank: retail, without pruning"""
    one, four = (largest_peak(train("retail", ranks, *WHOLE, ALL_RANKS)) for ranks in (1, 4))
    print_table(["one rank, MiB", "four ranks, MiB", "ratio"], [[round(one), round(four), four / one]])


def limits() -> None:
    """The same job on four hosts with memory limits that none could meet alone"""
    hosts = [{"cores": 0.25, "mbit": 1000, "memory_mib": limit} for limit in (1000, 900, 700, 600)]
    (WORK / "limited.json").write_text(json.dumps({"hosts": hosts}))
    with Testbed(WORK / "limited.json") as bed:
        output_of(bed.command(["graft", "train", *job("retail", "gcn", *WHOLE)]))
    print_table(
        ["limit, MiB", "predicted peak", "measured", "error"],
        (
            [
                host["memory_mib"],
                round(rank["predicted_peak_mib"]),
                round(rank["peak_mib"]),
                f"{rank['predicted_peak_mib'] / rank['peak_mib'] - 1:+.0%}",
            ]
            for host, rank in zip(hosts, last_run()["ranks"], strict=True)
        ),
    )


def growth() -> None:
    """A graph the size of ogbn-products against a tenth of it"""
    columns = []
    for name in ("tenth", "products"):
        graph(name)
        os.sync()  # or earlier files would be written out meanwhile
        shutil.rmtree(WORK / "imported", ignore_errors=True)
        importing = measured(["graft", "import", graph(name), "--out", WORK / "imported"])
        shutil.rmtree(WORK / "imported")
        planning = partition(name, "--parts=8")[:2]
        shutil.rmtree(PLAN)
        run = train(name, 1, "train.epochs=3")
        columns.append([*importing, *planning, run["epoch_seconds"], largest_peak(run)])
    names = [
        f"{stage}, {unit}" for stage in ("import", "plan for 8 ranks", "epoch on one rank") for unit in ("s", "MiB")
    ]
    print_table(
        ["", "a tenth", "products", "growth"],
        ([name, round(small, 2), round(big, 1), big / small] for name, small, big in zip(names, *columns, strict=True)),
    )


def coarsening() -> None:
    """Planning for 8 ranks with and without coarsening before METIS"""
    rows = []
    for name in ("retail", "dense", "cnr-2000"):
        coarse, direct = (partition(name, "--parts=8", *keys) for keys in ([], ["plan.coarsen_edges=2000000000"]))
        change = coarse[2]["predicted_epoch_seconds"] / direct[2]["predicted_epoch_seconds"] - 1
        rows.append([name, direct[0], coarse[0], round(direct[1]), round(coarse[1]), f"{change:+.1%}"])
    print_table(["graph", "METIS alone, s", "coarsened, s", "alone, MiB", "coarsened, MiB", "predicted epoch"], rows)


def pod() -> None:
    """Planning retail for 1,024 ranks spread over an HPN pod; the epochs are simulated"""
    seconds, peak, plan = partition("retail", f"cluster={HERE.parent / 'examples' / 'hpn.yaml'}", ALL_RANKS)
    shutil.rmtree(PLAN)
    print_table(["seconds", "MiB", "epoch, ms"], [[seconds, round(peak), 1e3 * plan["predicted_epoch_seconds"]]])


if __name__ == "__main__":
    run_parts(__doc__, [memory, limits, growth, coarsening, pod])
