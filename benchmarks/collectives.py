"""Run graft bench on the testbed: beside flat MPI and Gloo, on two planes, and while one fails. Needs root."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from common import WORK, job, last_run, output_of, run_parts
from results import Table

from testbed import CLUSTERS, Testbed

MEGABYTES = 16
PLANES = "comm.planes=[plane0,plane1]"


@dataclass
class Way:
    seconds: list[float] = field(default_factory=list)
    uplink_bytes: list[int] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def bench(
    bed: Testbed, arguments: Sequence[str], on_start: Callable[[int], None] = lambda _: None
) -> tuple[dict[str, Way], int]:
    """Each way's repeats, and how often a plane was reported down. `on_start` gets the number of each repeat."""
    ways: dict[str, Way] = {}
    command = bed.command(["graft", "bench", "--megabytes", str(MEGABYTES), *arguments])
    alarms = before = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        for line in process.stdout or []:
            name, _, rest = line.strip().partition(": ")
            if rest.startswith("repeat"):
                before = bed.counters().get("uplink1", 0)
                on_start(int(rest.split()[1]))
            elif rest.endswith(" s"):
                way = ways.setdefault(name, Way())
                way.seconds.append(float(rest[:-2]))
                way.uplink_bytes.append(bed.counters().get("uplink1", 0) - before)
            elif name == "graft":
                print(f"  {rest}", flush=True)
                alarms += "is down" in rest
    if process.returncode != 0:
        sys.exit("graft bench failed")
    return ways, alarms


def flat() -> Table:
    """A 16 MB all-reduce beside the flat libraries"""
    rows = []
    for cluster, repeats in (("two-sites", 1), ("even", 7)):
        with Testbed(CLUSTERS / f"{cluster}.json") as bed:
            ways, _ = bench(bed, [f"--repeats={repeats}"])
        for name, way in ways.items():
            uplink: list[float | None] = [None, None]
            if "uplink_mbit" in bed.cluster:
                # Each of two sites has to send the buffer once.
                uplink = [
                    8 * MEGABYTES / bed.cluster["uplink_mbit"] / way.median,
                    statistics.median(way.uplink_bytes) / (2e6 * MEGABYTES),
                ]
            rows.append([f"`{cluster}`", name, way.median, way.median / ways["graft"].median, *uplink])
    return Table(["Cluster", "Way", "Seconds", "Over Graft's", "Of the uplink's limit", "Bytes over the least"], rows)


def far() -> Table:
    """The same over a long link; the first repeat opens TCP's windows"""
    with Testbed(CLUSTERS / "far-sites.json") as bed:
        seconds = bench(bed, ["--repeats=7", "--ways=graft"])[0]["graft"].median
    return Table(
        ["seconds", "of the uplink's limit"], [[seconds, 8 * MEGABYTES / bed.cluster["uplink_mbit"] / seconds]]
    )


def planes() -> Table:
    """The same on two planes, and on each alone"""
    rows = []
    for cluster in ("dual-plane", "unequal-planes"):
        with Testbed(CLUSTERS / f"{cluster}.json") as bed:
            ways, alarms = bench(bed, ["--repeats=5", "--ways=graft,planes", PLANES])
        both, first, second = (way.median for way in ways.values())
        rows.append(
            [cluster, first, second, both, min(first, second) / both, 1 / both / (1 / first + 1 / second), alarms]
        )
    return Table(
        ["cluster", "plane0, s", "plane1, s", "both, s", "gain over the faster", "of their sum", "alarms"], rows
    )


def failover() -> Table:
    """A plane fails as the first all-reduce gets under way; the stall is what that takes over the later ones"""
    failures: dict[str, Callable[[Testbed], None]] = {
        "a cable": lambda bed: bed.set_link("h1-plane0", up=False),
        "one direction": lambda bed: bed.drop_towards_host("h1-plane0"),
        "a switch": lambda bed: bed.set_link("tor0", up=False),
    }
    rows = []
    for name, fail in failures.items():
        with Testbed(CLUSTERS / "dual-plane.json") as bed:

            def on_start(repeat: int, fail: Callable[[Testbed], None] = fail, bed: Testbed = bed) -> None:
                if repeat == 1:
                    time.sleep(0.1)
                    fail(bed)

            ways, alarms = bench(bed, ["--repeats=2", "--ways=graft", PLANES], on_start)
        first, later = ways["graft"].seconds
        rows.append([name, first, later, first - later, alarms])
    return Table(["failure", "first, s", "later, s", "stall, s", "times logged"], rows)


def fabric() -> Table:
    """The fabric model against the testbed: GCN on facebook, without replicas"""
    ranks = {"count": 4, "dense_gflops": 20, "aggregate_gbs": 8}
    dual = {"hosts": 4, "tors": 2, "planes": 2, "paths": "disjoint", "port_mbit": 50}
    cases = [
        (
            "two-sites",
            "two segments",
            {"segments": 2, "hosts": 2, "placement": "spread", "port_mbit": 1000, "oversubscription": 100},
            [],
        ),
        ("dual-plane", "two planes", dual, [PLANES]),
        (
            "dual-plane",
            "one switch failed",
            {**dual, "failed": [{"part": "tor", "rank": 0, "port": 1}]},
            ["comm.planes=plane0"],
        ),
    ]
    rows = []
    for cluster, name, description, overrides in cases:
        path = WORK / "fabric.yaml"
        path.write_text(json.dumps({"ranks": [ranks], "fabric": description}))
        settings = [f"cluster={path}", "plan.replicate=false", "plan.drop_ranks=false", "train.epochs=3", *overrides]
        with Testbed(CLUSTERS / f"{cluster}.json") as bed:
            output_of(bed.command(["graft", "train", *job("facebook", "gcn", *settings)]))
        predicted, seconds = last_run()["predicted_epoch_seconds"], last_run()["epoch_seconds"]
        rows.append([name, predicted, seconds, f"{predicted / seconds - 1:+.0%}"])
    return Table(["fabric", "predicted, s", "measured, s", "error"], rows)


if __name__ == "__main__":
    run_parts(__doc__, [flat, far, planes, failover, fabric])
