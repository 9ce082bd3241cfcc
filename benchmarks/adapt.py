"""Slow a link or a host in mid-run, and compare the epochs after that with a fresh start. Needs root."""

import json
import signal
import statistics
import subprocess
import time
from collections.abc import Callable

from common import WORK, job, last_run, output_of, run_parts
from results import Table

from testbed import CLUSTERS, Testbed

BEFORE = 15
WITHIN = 10
TIMED = 7
METRICS = WORK / "run" / "metrics.jsonl"


def epoch_seconds() -> list[float]:
    return (
        [json.loads(line)["train_seconds"] for line in METRICS.read_text().split("\n")[:-1]] if METRICS.exists() else []
    )


def compare(cluster: str, change: Callable[[Testbed], None]) -> Table:
    METRICS.unlink(missing_ok=True)
    train = ["graft", "train", *job("github", "gcn")]
    with Testbed(CLUSTERS / f"{cluster}.json") as bed:
        with subprocess.Popen(bed.command([*train, "train.epochs=1000"]), stdout=subprocess.PIPE, text=True) as process:

            def wait_for(epochs: int) -> None:
                while len(epoch_seconds()) < epochs and process.poll() is None:
                    time.sleep(0.05)

            wait_for(BEFORE)
            change(bed)
            wait_for(BEFORE + WITHIN + TIMED)
            process.send_signal(signal.SIGUSR1)
            replans = [line.split()[-1] for line in process.communicate()[0].splitlines() if "planning again" in line]
        seconds = epoch_seconds()
        output_of(bed.command([*train, f"train.epochs={TIMED + 1}"]))
    fresh, adapted = last_run()["epoch_seconds"], statistics.median(seconds[BEFORE + WITHIN :])
    return Table(
        [
            "before, s",
            f"just after epoch {BEFORE}",
            "planned again after epoch",
            "ten epochs on",
            "fresh start",
            "ratio",
        ],
        [
            [
                statistics.median(seconds[1:BEFORE]),
                seconds[BEFORE + 1],
                ", ".join(replans),
                adapted,
                fresh,
                adapted / fresh,
            ]
        ],
    )


def link() -> Table:
    """GCN on github and two-sites, whose uplink falls to a tenth"""
    return compare("two-sites", lambda bed: bed.set_rate("uplink1", bed.cluster["uplink_mbit"] / 10))


def cpu() -> Table:
    """The same on even, where one host's CPU falls to a third"""
    return compare("even", lambda bed: bed.quotas.set_cores(bed.host(2), bed.hosts[2]["cores"] / 3))


if __name__ == "__main__":
    run_parts(__doc__, [link, cpu])
