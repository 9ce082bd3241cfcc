"""The same job under mpirun and under torchrun. Needs root."""

import shutil

import clusters
from common import WORK, job, last_run, output_of, run_parts
from results import Table

from testbed import CLUSTERS, Testbed


def epochs() -> Table:
    """The seconds of a GCN's epoch on github, on one plan with all ranks"""
    rows = []
    for name in ("even", "two-sites", "far-sites"):
        with Testbed(CLUSTERS / f"{name}.json") as testbed:
            arguments, plan = job("github", "gcn", clusters.ALL_RANKS, "train.epochs=40"), WORK / "plan"
            shutil.rmtree(plan, ignore_errors=True)
            cluster = clusters.cluster_file(testbed, tuple(range(len(testbed.hosts))))
            output_of(["graft", "partition", *arguments, f"cluster={cluster}", "--out", plan])
            seconds = []
            for command in (testbed.command, testbed.command_under_torchrun):
                output_of(command(["graft", "train", *arguments, f"plan.path={plan}"]))
                seconds.append(last_run()["epoch_seconds"])
        rows.append([f"`{name}`", *seconds, seconds[1] / seconds[0]])
    return Table(["Cluster", "mpirun, s", "torchrun, s", "Ratio"], rows)


if __name__ == "__main__":
    run_parts(__doc__, [epochs])
