"""The profiler and the cost model on clusters that nobody has tuned for. All parts but `simulated` need root.

GRAFT_CLUSTERS sets the number of generated clusters on the testbed; the default is 30.
"""

import itertools
import json
import os
import re
import statistics
from pathlib import Path

import yaml
from clusters import ALL_RANKS, UNEQUAL, run_graft
from common import WORK, Record, job, output_of, run_parts
from layouts import lone_mbit, random_layout, true_links
from results import Table

from testbed import CLUSTERS, Testbed


def is_right(ratio: float) -> bool:
    return abs(ratio - 1) <= 0.2


def profile(bed: Testbed) -> tuple[Path, float, list[float]]:
    """The measured file, the seconds that it took, and each pair's rate by that file over the true one."""
    path = WORK / "measured.yaml"
    text = output_of(bed.command(["graft", "profile", "--overwrite", "--out", path]))
    found, truth = yaml.safe_load(path.read_text()), true_links(bed.cluster)
    pairs = itertools.permutations(range(len(bed.hosts)), 2)
    ratios = [lone_mbit(found, *pair) / lone_mbit(truth, *pair) for pair in pairs]
    return path, float(re.findall(r"Measured in ([\d.]+)", text)[0]), ratios


def lay_out(layout: Record) -> Testbed:
    (WORK / "layout.json").write_text(json.dumps(layout))
    return Testbed(WORK / "layout.json")


def simulated() -> Table:
    """Generated clusters through a simulated network, with readings off by up to 5%"""
    rows = []
    for count, least, most, milliseconds in ((500, 3, 8, 80), (300, 6, 6, 0), (60, 12, 30, 0), (8, 128, 128, 80)):
        lines = output_of(["simulate_profiler", *map(str, (count, least, most, milliseconds))]).splitlines()
        runs = [json.loads(line) for line in lines]
        seconds = [run["network_seconds"] for run in runs]
        rows.append(
            [
                f"{least} to {most}",
                milliseconds,
                f"{sum(all(map(is_right, run['ratios'])) for run in runs)} of {count}",
                f"{statistics.fmean(is_right(ratio) for run in runs for ratio in run['ratios']):.2%}",
                statistics.median(seconds),
                max(seconds),
                max(run["own_seconds"] for run in runs),
            ]
        )
    header = ["hosts", "most ms", "all rates within 20%", "rates within 20%", "median s", "most s", "most s of CPU"]
    return Table(header, rows)


def named() -> Table:
    """The profiler on the named clusters, and on long links"""
    layouts = {name: json.loads((CLUSTERS / f"{name}.json").read_text()) for name in ["even", *UNEQUAL, "far-sites"]}
    host = {"cores": 0.15, "mbit": 1000}
    layouts["six even hosts"] = {"hosts": [host] * 6}
    layouts["one of three at 45 ms"] = {"hosts": [host, host, host | {"site": 1}], "uplink_mbit": 120, "uplink_ms": 45}
    layouts["far-sites at 80 ms"] = layouts["far-sites"] | {"uplink_mbit": 100, "uplink_ms": 80}
    rows = []
    for name, layout in layouts.items():
        with lay_out(layout) as bed:
            _, seconds, ratios = profile(bed)
        rows.append([name, len(layout["hosts"]), seconds, min(ratios), max(ratios)])
    return Table(["cluster", "hosts", "seconds", "least rate over the truth", "most"], rows)


def generated() -> Table:
    """GCN on facebook, planned from the measured file and from the true one, on generated clusters"""
    errors, losses, rates = [], [], []
    for seed in range(int(os.environ.get("GRAFT_CLUSTERS", "30"))):
        with lay_out(random_layout(seed)) as bed:
            measured, seconds, ratios = profile(bed)
            truth = WORK / "truth.yaml"
            truth.write_text(json.dumps(true_links(bed.cluster, yaml.safe_load(measured.read_text())["ranks"])))
            run, ideal = (run_graft(bed, job("facebook", "gcn", ALL_RANKS), path) for path in (measured, truth))
        errors.append(run["seconds"] / run["predicted"])
        losses.append(run["seconds"] / ideal["seconds"])
        rates += ratios
        print(
            f"  seed {seed}: {len(bed.hosts)} hosts profiled in {seconds} s, rates {min(ratios):.2f} to "
            f"{max(ratios):.2f} of the truth; an epoch takes {run['seconds']:.2f} s, {errors[-1]:.2f} times the "
            f"prediction and {losses[-1]:.2f} times that from the true file",
            flush=True,
        )
    rows = [
        ["rates within 20%", f"{sum(map(is_right, rates))} of {len(rates)}"],
        ["epochs within 25% of the prediction", f"{sum(abs(error - 1) <= 0.25 for error in errors)} of {len(errors)}"],
        ["measured over predicted", f"{min(errors):.2f} to {max(errors):.2f}"],
        ["over the epoch from the true file, by the geometric mean", f"{statistics.geometric_mean(losses):.2f}"],
    ]
    return Table(["what", "figure"], rows)


if __name__ == "__main__":
    run_parts(__doc__, [simulated, named, generated])
