"""Train on emulated unequal clusters, beside the baseline and with each technique added in turn. Needs root."""

import argparse
import functools
import itertools
import json
import math
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from common import DGL_PYTHON, HERE, MODULE_PROGRAM, WORK, Record, graph, job, last_run, output_of
from layouts import lone_mbit, true_links
from results import Table, cell, show

from testbed import CLUSTERS, Testbed

UNEQUAL = ["two-sites", "strong-but-far", "bad-pair", "mesh", "ragged"]
ALL_RANKS = "plan.drop_ranks=false"
NO_MIGRATION = [ALL_RANKS, "plan.replicate=false", "plan.relay=false", "plan.partial_sums=false"]
VARIANTS = {
    "equal": [*NO_MIGRATION, "plan.mapping=equal"],
    "flat": [*NO_MIGRATION, "plan.mapping=flat"],
    "tree": NO_MIGRATION,
    "relay": [ALL_RANKS, "plan.replicate=false", "plan.partial_sums=false"],
    "sums": [ALL_RANKS, "plan.replicate=false"],
    "graft": [ALL_RANKS],
    "flat-migrated": [ALL_RANKS, "plan.mapping=flat"],
    "bf16": [ALL_RANKS, "comm.compress=bf16"],
    "int8": [ALL_RANKS, "comm.compress=int8"],
    "default": [],
    "python": [ALL_RANKS],  # `graft` with PyG's own model
}
# Each of these variants adds one technique to the one before.
TECHNIQUES = {
    "equal": "equal parts",
    "tree": "top-down mapping",
    "relay": "relays",
    "sums": "partial sums",
    "graft": "replication",
}
# The best single host or single site, with default settings.
PARTS = "best-part"
SECONDS_PER_RUN = 6
LOG = WORK / "clusters.jsonl"
Part = tuple[int, ...]
Cases = dict[tuple[str, ...], dict[str, Record]]  # by graph, model and cluster, and then by variant


def run_counting(
    testbed: Testbed, command: Sequence[str | Path], first: int, last: int, part: Part = ()
) -> tuple[str, float]:
    """The last line of output, and the megabytes an epoch on the busiest of the slowest links, from the kernel.

    The count runs from the end of epoch `first` (0 is Graft's set-up) to the end of epoch `last`.
    """
    marks = (f"epoch {first}/" if first else "Predicted", f"epoch {last}/")
    readings = []
    with subprocess.Popen(testbed.command(command, part), stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or []:
            if line.startswith(marks):
                readings.append(testbed.counters())
    if process.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed")
    counted = max(readings[-1][link] - readings[0][link] for link in testbed.slowest_links())
    return line, counted / (last - first) / 1e6


def run_baseline(testbed: Testbed, graph_name: str, model: str) -> Record:
    command: list[str | Path] = [DGL_PYTHON, HERE / "peer_halo.py", graph(graph_name), f"--model={model}", "--epochs=2"]
    line, megabytes = run_counting(testbed, command, 1, 2)
    return {"seconds": json.loads(line)["epoch_seconds"], "megabytes": megabytes}


@functools.cache
def cluster_file(testbed: Testbed, part: Part) -> Path:
    """The profile of some of the hosts."""
    path = WORK / f"cluster-{'-'.join(map(str, part))}.yaml"
    start = time.perf_counter()
    output_of(testbed.command(["graft", "profile", "--overwrite", "--out", path], part))
    print(f"  profiled {len(part)} hosts in {time.perf_counter() - start:.1f} s, start-up included", flush=True)
    return path


def gradient_seconds(testbed: Testbed) -> float:
    """The time of the last run's gradients on the slowest link that they must cross, which is on their widest route."""
    truth, joined, slowest = true_links(testbed.cluster), {0}, math.inf
    while others := set(range(len(testbed.hosts))) - joined:
        mbit, rank = max((min(lone_mbit(truth, a, b), lone_mbit(truth, b, a)), b) for a in joined for b in others)
        joined.add(rank)
        slowest = min(slowest, mbit)
    return 8 * (WORK / "run" / "model.safetensors").stat().st_size / 1e6 / slowest


def run_graft(
    testbed: Testbed,
    arguments: list[str | Path],
    cluster: Path,
    part: Part = (),
    program: Sequence[str | Path] = ("graft",),
) -> Record:
    """Plans outside the CPU quotas, and trains on that plan for as many epochs as fit in a few seconds."""
    plan = WORK / "plan"
    shutil.rmtree(plan, ignore_errors=True)
    start = time.perf_counter()
    output_of([*program, "partition", *arguments, f"cluster={cluster}", "--out", plan])
    plan_seconds = time.perf_counter() - start
    predicted = json.loads((plan / "plan.json").read_text())["predicted_epoch_seconds"]
    epochs = min(11, max(2 if predicted > SECONDS_PER_RUN else 4, math.ceil(SECONDS_PER_RUN / predicted)))
    command = [*program, "train", *arguments, f"plan.path={plan}", f"train.epochs={epochs}"]
    # Graft prints its last epoch only after evaluating, so the count ends with the one before.
    megabytes = run_counting(testbed, command, min(1, epochs - 2), epochs - 1, part)[1]
    summary = last_run()
    return {
        "seconds": summary["epoch_seconds"],
        "predicted": predicted,
        "megabytes": megabytes,
        "plan_seconds": plan_seconds,
        "ranks": summary["ranks"],
        "gradient_seconds": gradient_seconds(testbed),
    }


def team_of(run: Record) -> list[int]:
    return [index for index, rank in enumerate(run["ranks"]) if rank["owned"] > 0]


def run_best_part(testbed: Testbed, arguments: list[str | Path]) -> Record:
    ranks = range(len(testbed.hosts))
    sites = {tuple(r for r in ranks if testbed.hosts[r].get("site") == host.get("site")) for host in testbed.hosts}
    strongest = max(ranks, key=lambda rank: testbed.hosts[rank]["cores"])
    parts = {(strongest,), *sites} - {tuple(ranks)}
    runs = [run_graft(testbed, arguments, cluster_file(testbed, part), part) | {"part": part} for part in parts]
    best = min(runs, key=lambda run: run["seconds"])
    return {"seconds": best["seconds"], "team": [best["part"][rank] for rank in team_of(best)]}


def measure(cluster: str, runs: Iterable[Sequence[str]], keys: Sequence[str] = (), log: Path = LOG) -> list[Record]:
    """Each run is a graph, a model and a variant. `keys` go to Graft, and every result is appended to `log`."""
    records = []
    print(cluster, flush=True)
    with Testbed(CLUSTERS / f"{cluster}.json") as testbed:
        for graph_name, model, variant in runs:
            start = time.perf_counter()
            if variant == "baseline":
                result = run_baseline(testbed, graph_name, model)
            elif variant == PARTS:
                result = run_best_part(testbed, job(graph_name, model, *keys))
            else:
                everyone = tuple(range(len(testbed.hosts)))
                arguments = job(graph_name, model, *VARIANTS[variant], *keys)
                program = MODULE_PROGRAM if variant == "python" else ["graft"]
                result = run_graft(testbed, arguments, cluster_file(testbed, everyone), program=program)
            records.append({"cluster": cluster, "graph": graph_name, "model": model, "variant": variant, **result})
            took = time.perf_counter() - start
            print(f"  {graph_name} {model} {variant}: {result['seconds']:.2f} s an epoch, in {took:.0f} s", flush=True)
            with log.open("a") as file:
                file.write(json.dumps(records[-1]) + "\n")
    return records


def cases_of(records: Iterable[Record]) -> Cases:
    """Where a run was repeated, the one with the median time counts."""
    repeats: dict[tuple[str, ...], list[Record]] = {}
    for record in records:
        repeats.setdefault(tuple(record[key] for key in ("graph", "model", "cluster", "variant")), []).append(record)
    cases: Cases = {}
    for (*key, variant), runs in repeats.items():
        cases.setdefault(tuple(key), {})[variant] = sorted(runs, key=lambda run: run["seconds"])[len(runs) // 2]
    return cases


def seconds_and_megabytes(record: Record | None) -> str | None:
    if record is None:
        return None
    return cell(record["seconds"]) + (f" ({record['megabytes']:.1f})" if "megabytes" in record else "")


def predictions(records: Iterable[Record]) -> str:
    ratios = [record["seconds"] / record["predicted"] for record in records if "predicted" in record]
    if not ratios:
        return ""
    within = sum(abs(ratio - 1) <= 0.25 for ratio in ratios)
    return (
        f"Epochs took {min(ratios):.2f} to {max(ratios):.2f} times their prediction, "
        f"and {within} of {len(ratios)} were within 25%."
    )


def beside_rivals(cases: Cases) -> Table:
    """Graft's default settings on one graph, beside the baseline and the best site alone, where those were run."""
    rows: list[list[object]] = []
    gains: dict[str, list[float]] = {"baseline": [], PARTS: []}
    for (_, model, cluster), case in cases.items():
        own = case["default"]
        speed_ups = {rival: case[rival]["seconds"] / own["seconds"] for rival in gains if rival in case}
        for rival, speed_up in speed_ups.items():
            gains[rival].append(speed_up)
        times = [seconds_and_megabytes(case.get(variant)) for variant in (*gains, "default")]
        hosts = f"{len(team_of(own))}/{len(own['ranks'])}"
        rows.append([f"`{cluster}`", model.upper(), *times, own["predicted"], hosts, *map(speed_ups.get, gains)])
    means = " and ".join(
        f"{cell(statistics.geometric_mean(gains[rival]))} times as fast as {name}"
        for rival, name in (("baseline", "the baseline"), (PARTS, "the best site"))
        if gains[rival]
    )
    return Table(
        ["Cluster", "Model", "Baseline", "Best site", "Graft", "Predicted", "Hosts used", "Over baseline", "Over site"],
        rows,
        f"By the geometric mean, Graft is {means}.\n{predictions(case['default'] for case in cases.values())}",
    )


def by_technique(cases: Cases) -> Table:
    """A column for each cluster, with one graph and model."""
    return Table(
        ["Plan", *(f"`{cluster}`" for _, _, cluster in cases)],
        [
            [label, *(seconds_and_megabytes(case[variant]) for case in cases.values())]
            for variant, label in TECHNIQUES.items()
        ],
    )


def unequal_means(cases: Cases) -> Iterator[str]:
    for graph_name in sorted({key[0] for key in cases}):
        unequal = {key: case for key, case in cases.items() if key[0] == graph_name and key[2] in UNEQUAL}
        for other in ("baseline", "equal", "even", "python"):
            ratios = []
            for (_, model, _), case in unequal.items():
                peer = cases.get((graph_name, model, "even"), {}).get("graft") if other == "even" else case.get(other)
                if peer and "graft" in case:
                    ratios.append(peer["seconds"] / case["graft"]["seconds"])
            if ratios:
                mean = statistics.geometric_mean(ratios)
                yield f"{graph_name}: {other} / graft = {mean:.3g}, geometric mean of {len(ratios)} unequal cases"


def floors(cases: Cases) -> Iterator[str]:
    for (graph_name, model, cluster), case in sorted(cases.items()):
        even = cases.get((graph_name, model, "even"), {}).get("graft")
        if even and cluster in UNEQUAL and "gradient_seconds" in case.get("graft", {}):
            floor = max(even["seconds"], case["graft"]["gradient_seconds"])
            over = case["graft"]["seconds"] / floor
            yield f"{graph_name} {model} {cluster}: {over:.2f} times its floor, {floor:.2f} s"


def report(records: list[Record]) -> Iterator[Table]:
    """All variants side by side, and for each graph the default settings beside their rivals."""
    cases = cases_of(records)
    variants = [name for name in ["baseline", *VARIANTS, PARTS] if any(name in case for case in cases.values())]
    units = "Seconds an epoch (MB an epoch on the slowest link, both directions added)"
    yield Table(
        ["graph", "model", "cluster", *variants],
        [[*key, *(seconds_and_megabytes(case.get(name)) for name in variants)] for key, case in sorted(cases.items())],
        "\n".join([units, *unequal_means(cases), *floors(cases), predictions(records)]),
    )
    rivalled = {key: case for key, case in cases.items() if "default" in case and case.keys() & {"baseline", PARTS}}
    for graph_name in sorted({key[0] for key in rivalled}):
        yield beside_rivals({key: case for key, case in rivalled.items() if key[0] == graph_name})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["github"])
    parser.add_argument("--models", nargs="+", default=["gcn", "sage"])
    parser.add_argument("--clusters", nargs="+", default=["even", "mixed-compute", *UNEQUAL])
    parser.add_argument(
        "--variants", nargs="+", default=["baseline", "equal", "graft"], choices=["baseline", *VARIANTS, PARTS]
    )
    parser.add_argument("--keys", nargs="+", default=[], help="for Graft, such as dataset.task=link")
    parser.add_argument("--repeats", type=int, default=1, help="run the variants in turn this often; medians count")
    parser.add_argument("--log", type=Path, default=LOG, help="every result is appended here")
    parser.add_argument("--report", action="store_true", help="run nothing, and report the log")
    args = parser.parse_args()
    if args.report:
        show(*report([json.loads(line) for line in args.log.read_text().splitlines()]))
        return
    if os.geteuid() != 0:
        parser.error("the testbed needs root; run this with sudo")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    runs = list(itertools.product(args.graphs, args.models, args.variants * args.repeats))
    show(*report([record for cluster in args.clusters for record in measure(cluster, runs, args.keys, args.log)]))


if __name__ == "__main__":
    main()
