"""SIGTERM and Ctrl-C lose no epoch, and SIGUSR1 kills nothing."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from support import NO_MIGRATION, Run, checkpoint_epochs, epochs_logged

ENDLESS = ["train.epochs=1000000", "train.checkpoint_every=0", "output=out", "plan.adapt=false"]
# Each rank needs the other in every pass, and a checkpoint holds statistics that the forward pass changes.
ENTWINED = [*NO_MIGRATION, "model.norm=batch", "threads=1", "train.eval_every=0"]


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


def status_of(pid, field):
    return Path(f"/proc/{pid}/status").read_text().partition(f"\n{field}:")[2].split()[0]


def is_in_mask(pid, mask, which):
    return int(status_of(pid, mask), 16) >> (which - 1) & 1


def freeze(job, pid):
    os.kill(pid, signal.SIGSTOP)
    job.wait_until(lambda: all(status_of(thread, "State") == "T" for thread in os.listdir(f"/proc/{pid}/task")))


def run_until_it_waits(job, pid):
    """Its main thread then sleeps, and has not woken between two looks."""
    os.kill(pid, signal.SIGCONT)
    looks = [None]

    def is_waiting():
        looks.append((status_of(pid, "State"), status_of(pid, "voluntary_ctxt_switches")))
        return looks[-1] == looks[-2] and looks[-1][0] == "S"

    job.wait_until(is_waiting)


def epoch_of(pid):
    """The epoch that a rank has begun, from the message that it keeps for the case that it is killed."""
    (message,) = (path for path in Path(f"/proc/{pid}/fd").iterdir() if "crash message" in os.readlink(path))
    return int(re.search(r"epoch (\d+)", message.read_text())[1])


@contextmanager
def in_an_epoch_that_never_ends(space):
    """A job of two ranks, and the process of rank 0, which has begun an epoch and waits for the frozen rank 1."""
    folder = space.folder / "out"
    train = space.command("train", space.config, space.cluster(2), *ENDLESS, *ENTWINED)
    # mpirun continues its ranks before it ends them, but does not reach one in a session of its own. The
    # process in between has to outlive SIGTERM, since mpirun kills all the others as soon as one has ended.
    out_of_reach = ["sh", "-c", 'trap "" TERM; exec setsid --fork --wait "$@"', "-"]
    ranks = ["-np", "1", *train, ":", "-np", "1", *out_of_reach, *train]
    with space.start(["mpirun", "--oversubscribe", *ranks]) as job:
        job.wait_until(lambda: epochs_logged(folder) > 0)
        first, parent = job.ranks
        second = int(Path(f"/proc/{parent}/task/{parent}/children").read_text())
        try:
            # The ranks take turns until rank 0 begins an epoch, so that neither can get far into it.
            freeze(job, first)
            under_way = epochs_logged(folder) + 1
            while True:
                freeze(job, second)
                run_until_it_waits(job, first)
                if epoch_of(first) > under_way:
                    break
                freeze(job, first)
                run_until_it_waits(job, second)
            yield job, first
        finally:
            with suppress(ProcessLookupError):
                os.kill(second, signal.SIGKILL)


def test_a_second_signal_ends_at_once(space):
    with in_an_epoch_that_never_ends(space) as (job, first):
        os.kill(first, signal.SIGINT)
        job.wait_until("a second signal")

        def has_ended():
            """A signal that follows at once counts as the same request, so this sends one at every look."""
            try:
                os.kill(first, signal.SIGINT)
            except ProcessLookupError:
                return True
            return False

        job.wait_until(has_ended)
        assert job.wait() == 128 + signal.SIGINT
    assert checkpoint_epochs(space.folder / "out") == []


def test_mpiruns_sigterm_saves_the_last_whole_epoch_though_the_next_never_ends(space):
    folder = space.folder / "out"
    with in_an_epoch_that_never_ends(space) as (job, _):
        job.process.terminate()
        assert job.wait() != 0
    assert checkpoint_epochs(folder) == [epochs_logged(folder)]
    expect_to_resume(space, *ENTWINED, ranks=2)


def test_sigusr1_while_the_libraries_load_stops_after_one_epoch(space):
    command = ["env", "LD_DEBUG=libs", *space.command("train", space.config, space.cluster(1), *ENDLESS)]
    # The loader reports each library that it starts, and has to wait while the small pipe is full.
    with subprocess.Popen(command, cwd=space.folder, stderr=subprocess.PIPE, bufsize=0, pipesize=4096) as process:
        try:
            next(line for line in process.stderr if b"calling init" in line)
            assert is_in_mask(process.pid, "SigBlk", signal.SIGUSR1)
            process.send_signal(signal.SIGUSR1)
            process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 0
    assert checkpoint_epochs(space.folder / "out") == [1]


def test_sigusr1_while_the_ranks_measure_stops_after_one_epoch(space):
    folder = space.folder / "out"
    with start(space, "cluster=measure", ranks=3) as job:
        job.wait_until("Dataset")
        first = job.ranks[0]
        freeze(job, first)
        # If the training has already begun, the epoch under way may have looked for signals.
        latest = epochs_logged(folder) + 2 if (folder / "metrics.jsonl").exists() else 1
        job.process.send_signal(signal.SIGUSR1)
        job.wait_until(lambda: is_in_mask(first, "ShdPnd", signal.SIGUSR1))
        os.kill(first, signal.SIGCONT)
        assert job.wait() == 0
    assert checkpoint_epochs(folder) == [epochs_logged(folder)]
    assert epochs_logged(folder) <= latest
