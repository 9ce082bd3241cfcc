"""SIGTERM and Ctrl-C lose no epoch, and SIGUSR1 kills nothing."""

import os
import signal
import time
from pathlib import Path

import pytest
from support import Run, checkpoint_epochs, epochs_logged

ENDLESS = ["train.epochs=1000000", "train.checkpoint_every=0", "output=out", "plan.adapt=false"]
# Long epochs, and small checkpoints.
SLOW = [
    "dataset.path=",
    "dataset.generate.vertices=60000",
    "model.hidden=96",
    "model.layers=8",
    "model.norm=batch",
    "threads=1",
    "train.eval_every=0",
]


def start(space, *overrides, ranks=1):
    return space.start(space.command("train", space.config, space.cluster(ranks), *ENDLESS, *overrides, ranks=ranks))


def expect_to_resume(space, *overrides, ranks):
    more = f"train.epochs={checkpoint_epochs(space.folder / 'out')[-1] + 1}"
    assert "Resuming" in space.train(*ENDLESS, *overrides, more, "train.resume=true", ranks=ranks).stdout
    resumed, whole = Run(space.folder / "out", "", ""), space.train(*overrides, more, "plan.adapt=false", ranks=ranks)
    assert resumed.losses == whole.losses
    assert resumed.weights.read_bytes() == whole.weights.read_bytes()


@pytest.mark.parametrize(("ranks", "which"), [(1, signal.SIGTERM), (1, signal.SIGINT), (3, signal.SIGTERM)])
def test_the_epoch_ends_and_is_saved(space, ranks, which):
    folder = space.folder / "out"
    with start(space, ranks=ranks) as job:
        job.wait_until(lambda: epochs_logged(folder) > 1)
        os.kill(job.process.pid if ranks == 1 else job.ranks[-1], which)
        assert job.wait() == 128 + which
    assert checkpoint_epochs(folder) == [epochs_logged(folder)]
    assert "train.resume=true" in job.stdout
    assert (folder / "best.safetensors").exists()
    expect_to_resume(space, ranks=ranks)


def test_a_second_signal_ends_at_once(space):
    folder = space.folder / "out"
    with start(space, *SLOW) as job:
        job.wait_until(lambda: epochs_logged(folder) > 0)
        job.process.send_signal(signal.SIGINT)
        job.wait_until("a second signal")
        time.sleep(0.02)
        job.process.send_signal(signal.SIGINT)
        assert job.wait() == 128 + signal.SIGINT
    assert checkpoint_epochs(folder) == []


def test_mpiruns_sigterm_saves_the_last_whole_epoch_though_the_next_never_ends(space):
    folder = space.folder / "out"
    with start(space, *SLOW, ranks=2) as job:
        job.wait_until(lambda: epochs_logged(folder) > 0)
        time.sleep(0.05)
        os.kill(job.ranks[1], signal.SIGSTOP)
        job.process.terminate()
        assert job.wait() != 0
    assert checkpoint_epochs(folder) == [epochs_logged(folder)]
    expect_to_resume(space, *SLOW, ranks=2)


def is_blocked(pid, which):
    mask = Path(f"/proc/{pid}/status").read_text().partition("SigBlk:")[2].split()[0]
    return int(mask, 16) >> (which - 1) & 1


def test_sigusr1_while_the_libraries_load_stops_after_one_epoch(space):
    with start(space) as job:
        job.wait_until(lambda: is_blocked(job.process.pid, signal.SIGUSR1))
        job.process.send_signal(signal.SIGUSR1)
        assert job.wait() == 0
    assert checkpoint_epochs(space.folder / "out") == [1]


def test_sigusr1_while_the_ranks_measure_stops_after_one_epoch(space):
    with start(space, "cluster=measure", ranks=3) as job:
        job.wait_until("Dataset")
        job.process.send_signal(signal.SIGUSR1)
        assert job.wait() == 0
    assert checkpoint_epochs(space.folder / "out") == [1]
