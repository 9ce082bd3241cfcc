"""Scripts under graft.attach, beside the built-in models and beside plain PyG. `built_in` needs root."""

import statistics
import sys

import clusters
from common import HERE, MODULE_PROGRAM, graph, job, json_of, last_run, output_of, run_parts
from results import Table

from testbed import CLUSTERS, Testbed

SCRIPTS = sorted(path.stem for path in (HERE.parent / "tests" / "scripts").glob("[a-z]*.py"))
MODELS = ("gcn", "sage")


def built_in() -> Table:
    """The seconds of an epoch on github: PyG's model in a loop of the user's, and the built-in one"""
    rows = []
    for model in MODELS:
        arguments = job("github", model, "train.epochs=21")
        output_of(["graft", "train", *arguments])
        own, attached = last_run()["epoch_seconds"], json_of([*MODULE_PROGRAM, "attach", *arguments])["epoch_seconds"]
        rows.append(["one process", model.upper(), own, attached, attached / own])
    with Testbed(CLUSTERS / "two-sites.json") as testbed:
        cluster = clusters.cluster_file(testbed, tuple(range(len(testbed.hosts))))
        for model in MODELS:
            own = clusters.run_graft(testbed, job("github", model), cluster)["seconds"]
            arguments = job("github", model, f"cluster={cluster}", "train.epochs=6")
            attached = json_of(testbed.command([*MODULE_PROGRAM, "attach", *arguments]))["epoch_seconds"]
            rows.append(["`two-sites`", model.upper(), own, attached, attached / own])
    return Table(["Cluster", "Model", "Built in, s", "Attached, s", "Ratio"], rows)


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
