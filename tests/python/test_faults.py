"""Ranks that are killed, frozen or cut off. GRAFT_FAULT_ROUNDS and GRAFT_FAULT_SEED set the random test's rounds."""

import os
import random
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support import Run, checkpoint_epochs, epochs_logged, needs_testbed, only_error, torchrun

TIMEOUT = 6
ENDLESS = ["train.epochs=1000000", f"comm.timeout_seconds={TIMEOUT}"]
HOSTS = [{"cores": 1, "mbit": 1000}] * 3
BLOWS = {"killed": signal.SIGKILL, "frozen": signal.SIGSTOP}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until_gone(pids):
    deadline = time.monotonic() + 30
    while any(map(is_running, pids)):
        assert time.monotonic() < deadline, "a process was left behind"
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("blow", "rank"), [("killed", 0), ("killed", 2), ("terminated", 1), ("frozen", 0), ("frozen", 1)]
)
def test_a_lost_rank_ends_the_job_with_one_message(space, blow, rank):
    with space.start(space.command("train", space.config, space.cluster(3), *ENDLESS, "output=out", ranks=3)) as job:
        job.wait_until(lambda: epochs_logged(space.folder / "out") > 1)
        ranks = job.ranks
        os.kill(ranks[rank], BLOWS.get(blow, signal.SIGTERM))
        assert job.wait(60) != 0
    wait_until_gone(ranks)
    assert f"rank {rank} on {os.uname().nodename}" in only_error(job)
    assert "epoch" in only_error(job)


@pytest.mark.parametrize(("blow", "rank"), [("frozen", 0), ("frozen", 1), ("killed", 2)])
def test_a_lost_rank_ends_a_job_under_torchrun(space, blow, rank):
    """With so slow a look at its workers, the agent leaves it to Graft, as it must when the rank is on another node."""
    arguments = ["--no-python", "graft", "train", space.config, space.cluster(3), *ENDLESS, "output=out"]
    with space.start([*torchrun(3, "--monitor-interval=12"), *arguments]) as job:
        job.wait_until(lambda: epochs_logged(space.folder / "out") > 1)
        ranks = job.ranks
        os.kill(ranks[rank], BLOWS[blow])
        wait_until_gone([pid for pid in ranks if pid != ranks[rank]])
        with suppress(ProcessLookupError):
            os.kill(ranks[rank], signal.SIGKILL)
        assert job.wait(60) != 0
    assert f"rank {rank} on {os.uname().nodename} stopped answering during epoch" in only_error(job)


@needs_testbed
def test_random_faults_lose_nothing_and_hang_nothing(space):
    draws = random.Random(int(os.environ.get("GRAFT_FAULT_SEED", "0")))
    folder = space.folder / "out"
    # With a checkpoint after every epoch, most of the time goes into writing them.
    settings = [space.config, space.cluster(3), "output=out", "train.resume=true", "plan.adapt=false"]
    saved = 0
    for turn in range(int(os.environ.get("GRAFT_FAULT_ROUNDS", "6"))):
        blow, rank, every = [*BLOWS, "cut off"][turn % 3], draws.randrange(3), draws.choice([1, 1, 4])
        with space.testbed(hosts=HOSTS) as bed:
            with space.start(
                bed.command(["graft", "train", *settings, *ENDLESS, f"train.checkpoint_every={every}"])
            ) as job:
                job.wait_until("Dataset")
                ranks = [pid for host in range(3) for pid in bed.pids(host)]
                daemons = [pid for host in range(3) for pid in bed.pids(host, "prted")]
                time.sleep(draws.random() ** 2)
                struck = time.monotonic()
                if blow in BLOWS:
                    os.kill(ranks[rank], BLOWS[blow])
                else:
                    bed.set_link(f"h{rank}-eth0", up=False)
                assert job.wait(60) != 0
            print(f"round {turn}: rank {rank} {blow}, ended in {time.monotonic() - struck:.1f} s: {only_error(job)}")
            wait_until_gone([*ranks, *daemons])
            assert f"rank {rank} on {bed.host(rank)}" in only_error(job)
        assert "damaged" not in job.stderr
        newest = max(checkpoint_epochs(folder), default=0)
        assert newest >= max(saved, epochs_logged(folder) - every)
        saved = newest

    epochs = f"train.epochs={saved + 5}"
    space.graft("train", *settings, epochs, ranks=3)
    assert [line["epoch"] for line in Run(folder, "", "").metrics] == list(range(1, saved + 6))
    assert (
        Run(folder, "", "").losses
        == space.train(epochs, "train.checkpoint_every=0", "plan.adapt=false", ranks=3).losses
    )
