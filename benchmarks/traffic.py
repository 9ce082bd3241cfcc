"""Whether every machine that is added pays: Graft on a whole cluster beside Graft on its best site. Needs root.

GRAFT_CLUSTERS sets the number of generated clusters; the default is 20.
"""

import itertools
import json
import os
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from clusters import ALL_RANKS, Part, cluster_file, run_best_part, run_graft, team_of
from common import WORK, Record, job, last_run, output_of, run_parts
from layouts import random_layout
from networks import lay_out
from results import Table, cell

from testbed import CLUSTERS, Testbed

MODELS = {
    "GCN": ["gcn"],
    "SAGE": ["sage"],
    "GAT": ["gat", "model.heads=4"],
    "deep": ["gcn", "model.layers=6", "model.norm=batch", "model.linear_residual=true"],
}
INT8 = "comm.compress=int8"
NEAR_SITE: Part = (0, 2)
ROUNDS = 3  # single runs on a shared machine differ by a quarter
# Runs a command as if no launcher had started it, into a folder for its rank.
ALONE = 'out=$1/$PMIX_RANK && shift && exec env -i PATH="$PATH" "$@" output="$out"'


def named(name: str, **changes: int) -> Testbed:
    return lay_out(json.loads((CLUSTERS / f"{name}.json").read_text()) | changes)


def run(bed: Testbed, model: str, keys: Sequence[str] = (), part: Part = (), graph: str = "github") -> Record:
    hosts = part or tuple(range(len(bed.hosts)))
    result = run_graft(bed, job(graph, *MODELS[model], *keys), cluster_file(bed, hosts), hosts)
    print(f"  {model} {' '.join(keys)} on {len(hosts)} hosts: {result['seconds']:.2f} s an epoch", flush=True)
    return result


def uplink() -> Table:
    """MB an epoch on the uplink of two sites, in both directions, without replicas"""
    plain = [ALL_RANKS, "plan.replicate=false"]
    with named("two-sites", uplink_mbit=100) as bed:
        rows = [
            [model, *(run(bed, model, keys)["megabytes"] for keys in (plain, [*plain, INT8]))]
            for model in ("GAT", "deep")
        ]
    return Table(["Model", "Exact, MB", "`int8`, MB"], rows)


def sites() -> Table:
    """Seconds an epoch on four hosts, and how many times as fast that is as two of them alone"""
    # Two hosts of `even` are the same as the near site of the others.
    columns: dict[str, tuple[str, dict[str, int], list[str], Part]] = {
        "Two hosts": ("even", {}, [], NEAR_SITE),
        "`even`": ("even", {}, [], ()),
        "Two sites, 100 Mbit/s": ("two-sites", {"uplink_mbit": 100}, [], ()),
        "Two sites, 20 Mbit/s, `int8`": ("two-sites", {"uplink_mbit": 20}, [INT8], ()),
    }
    times = defaultdict(list)
    for _, (column, (cluster, changes, keys, part)) in itertools.product(range(ROUNDS), columns.items()):
        with named(cluster, **changes) as bed:
            for model in MODELS:
                times[model, column].append(run(bed, model, keys, part)["seconds"])

    seconds = {case: statistics.median(values) for case, values in times.items()}
    alone, *others = columns
    gains = {(model, column): seconds[model, alone] / seconds[model, column] for model, column in seconds}
    rows: list[list[object]] = [
        [model, seconds[model, alone], *(f"{cell(seconds[model, one])} ({gains[model, one]:.2f})" for one in others)]
        for model in MODELS
    ]
    means = [f"({statistics.geometric_mean(gains[model, one] for model in MODELS):.2f})" for one in others]
    return Table(["Model", *columns], [*rows, ["geometric mean", None, *means]])


def quotas() -> Table:
    """Seconds an epoch on facebook of jobs that share nothing, one on each host of `even`"""
    rows = []
    with named("even") as bed:
        for model in ("GCN", "deep"):
            train: list[str | Path] = ["graft", "train", *job("facebook", *MODELS[model], "threads=1")]
            output_of(train)
            seconds = [last_run()["epoch_seconds"] / bed.hosts[0]["cores"]]
            for hosts in (NEAR_SITE, (0, 1, 2, 3)):
                output_of(bed.command(["sh", "-c", ALONE, "-", WORK / "alone", *train], hosts))
                summaries = (WORK / "alone" / str(rank) / "summary.json" for rank in range(len(hosts)))
                seconds.append(max(json.loads(path.read_text())["epoch_seconds"] for path in summaries))
            rows.append([model, *seconds, 2 * seconds[1] / seconds[2]])
    return Table(["Model", "By a free core's time", "Two hosts", "Four hosts", "Most gain of four over two"], rows)


def generated() -> Table:
    """Default settings on generated clusters, on facebook, with each model in turn"""
    gains, errors, is_same_team = [], [], []
    for seed, model in zip(range(int(os.environ.get("GRAFT_CLUSTERS", "20"))), itertools.cycle(MODELS), strict=False):
        with lay_out(random_layout(seed)) as bed:
            whole = run(bed, model, graph="facebook")
            site = run_best_part(bed, job("facebook", *MODELS[model]))
        gains.append(site["seconds"] / whole["seconds"])
        is_same_team.append(team_of(whole) == site["team"])
        errors.append(whole["seconds"] / whole["predicted"])
        print(f"  seed {seed}: on {team_of(whole)} {gains[-1]:.2f} times as fast as on {site['team']}", end="")
        print(f", {errors[-1]:.2f} times the prediction", flush=True)
    is_slower = [gain < 1 / 1.05 for gain in gains]
    rows: list[list[object]] = [
        ["Speed over the best site alone", f"{min(gains):.2f} to {max(gains):.2f}"],
        ["Its geometric mean", statistics.geometric_mean(gains)],
        ["Over 5% slower than that site", f"{sum(is_slower)} of {len(gains)}"],
        ["Of those, on the very same hosts", sum(itertools.compress(is_same_team, is_slower))],
        ["Within 20% of the prediction", f"{sum(abs(error - 1) <= 0.2 for error in errors)} of {len(errors)}"],
    ]
    return Table(["What", "Figure"], rows)


if __name__ == "__main__":
    run_parts(__doc__, [uplink, sites, quotas, generated])
