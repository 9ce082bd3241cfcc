"""Training over two planes while cables and switches fail, in network namespaces that the tests make and remove."""

import signal
import time

import pytest
import yaml
from support import Run, checkpoint_epochs, epochs_logged, needs_testbed, only_error

pytestmark = needs_testbed

HOSTS = [{"cores": 0.3, "mbit": 10}] * 3
PLANES = "comm.planes=[plane0, 10.77.2.0/24]"
# Rows are under way for most of an epoch.
SETTINGS = ["model.hidden=256", "plan.replicate=false", "plan.adapt=false", "train.lr=0.001", "comm.islands=none"]


def start(space, bed, *overrides):
    train = ["graft", "train", space.config, space.cluster(3), *SETTINGS, "train.epochs=1000000", "output=out"]
    return space.start(bed.command([*train, PLANES, *overrides]))


def go_on(job, folder, epochs=3):
    last = epochs_logged(folder) + epochs
    job.wait_until(lambda: epochs_logged(folder) >= last)


def test_training_survives_each_kind_of_failure_with_the_same_bits(space):
    folder = space.folder / "out"
    with space.testbed(hosts=HOSTS, planes=[50, 50]) as bed, start(space, bed) as job:
        failures = [
            (lambda: bed.set_link("h1-plane0", up=False), lambda: bed.set_link("h1-plane0", up=True), "h1-plane0"),
            (lambda: bed.drop_towards_host("h2-plane1"), lambda: bed.set_rate("h2-plane1", 50), "h2-plane1"),
            (lambda: bed.set_link("tor0", up=False), lambda: bed.set_link("tor0", up=True), "h0-plane0"),
        ]
        for count, (fail, mend, port) in enumerate(failures, 1):
            go_on(job, folder)
            fail()
            job.wait_until(lambda count=count: job.stderr.count("is down") == count)
            go_on(job, folder)
            mend()
            job.wait_until(lambda count=count: job.stderr.count("is back") == count)
            before = bed.counters()[port]
            go_on(job, folder)
            assert bed.counters()[port] - before > 200_000
        job.process.send_signal(signal.SIGUSR1)
        assert job.wait() == 0
    assert job.stderr.count("is down") == 3
    losses = Run(folder, "", "").losses
    assert losses == space.train(*SETTINGS, f"train.epochs={len(losses)}", "threads=1", ranks=3).losses


@pytest.mark.parametrize("first_mbit", [2, 200])
def test_a_slow_plane_or_a_paused_rank_is_no_alarm_and_losing_all_planes_ends_the_job(space, first_mbit):
    folder = space.folder / "out"
    settings = ["train.checkpoint_every=1", "comm.timeout_seconds=12"]
    with space.testbed(hosts=HOSTS, planes=[50, first_mbit]) as bed, start(space, bed, *settings) as job:
        go_on(job, folder)
        for rank in range(3):
            bed.set_rate(f"h{rank}-plane1", 2)
        go_on(job, folder)
        bed.signal(1, signal.SIGSTOP)
        time.sleep(4)
        bed.signal(1, signal.SIGCONT)
        go_on(job, folder)
        assert "is down" not in job.stderr
        for switch in ("tor0", "tor1"):
            bed.set_link(switch, up=False)
        assert job.wait() != 0
    assert "every plane" in only_error(job)
    saved = max(checkpoint_epochs(folder))
    assert saved == epochs_logged(folder)
    assert (
        f"after epoch {saved}"
        in space.train(*SETTINGS, "output=out", "train.resume=true", f"train.epochs={saved + 1}").stdout
    )


def test_the_profiler_measures_each_plane(space):
    with space.testbed(hosts=HOSTS[:2], planes=[10, 60]) as bed:
        space.call(bed.command(["graft", "profile", "--out", space.folder / "measured.yaml", PLANES]))
    slow, fast = yaml.safe_load((space.folder / "measured.yaml").read_text())["planes"]
    assert (slow["name"], fast["name"]) == ("plane0", "10.77.2.0/24")
    assert fast["mbit"] > 2 * slow["mbit"]
    space.train("cluster=measured.yaml", ranks=2)
