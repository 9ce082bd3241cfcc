"""Scripts under graft.attach, beside the built-in models and beside plain PyG. `built_in` needs root."""

import statistics
import sys

import clusters
from common import HERE, MODULE_PROGRAM, graph, job, json_of, last_run, output_of, run_parts
from results import Table

from testbed import CLUSTERS, Testbed

SCRIPTS = sorted(path.stem for path in (HERE.parent / "tests" / "scripts").glob("[a-z]*.py"))
MODELS = ("gcn", "sage")
REPEATS = 3


def built_in() -> Table:
    """The seconds of an epoch on github: PyG's model in a loop of the user's, and the built-in one"""
    rows = []
    for model in MODELS:
        arguments, own, attached = job("github", model, "train.epochs=31"), [], []
        for _ in range(REPEATS):
            output_of(["graft", "train", *arguments])
            own.append(last_run()["epoch_seconds"])
            attached.append(json_of([*MODULE_PROGRAM, "attach", *arguments])["epoch_seconds"])
        built, script = statistics.median(own), statistics.median(attached)
        rows.append(["one process", model.upper(), built, script, script / built, None])
    with Testbed(CLUSTERS / "two-sites.json") as testbed:
        cluster = clusters.cluster_file(testbed, tuple(range(len(testbed.hosts))))
        for model in MODELS:
            built, by_default = (
                clusters.run_graft(testbed, job("github", model, *keys), cluster)["seconds"]
                for keys in ([clusters.ALL_RANKS], [])
            )
            arguments = job("github", model, f"cluster={cluster}", "train.epochs=16")
            script = json_of(testbed.command([*MODULE_PROGRAM, "attach", *arguments]))["epoch_seconds"]
            rows.append(["`two-sites`", model.upper(), built, script, script / built, by_default])
    return Table(
        ["Cluster", "Model", "Built in, s", "Attached, s", "Ratio", "Built in, free to leave ranks out, s"], rows
    )


def scripts() -> Table:
    """The seconds of an epoch and its evaluation on github, in one process"""
    rows, speed_ups = [], []
    for name in SCRIPTS:
        command = [sys.executable, str(HERE / "run_script.py"), name, str(graph("github"))]
        plain, attached = (json_of([*command, *flags])["epoch_seconds"] for flags in ([], ["--attached"]))
        speed_ups.append(plain / attached)
        rows.append([f"`{name}`", plain, attached, speed_ups[-1]])
    summary = f"By the geometric mean, the scripts are {statistics.geometric_mean(speed_ups):.1f} times as fast."
    return Table(["Script", "PyG, s", "Attached, s", "Speed-up"], rows, summary)


if __name__ == "__main__":
    run_parts(__doc__, [built_in, scripts])
