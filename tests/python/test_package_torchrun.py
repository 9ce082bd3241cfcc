"""Jobs under torchrun, on loopback and in the testbed's namespaces."""

import os
import signal
import textwrap
from contextlib import ExitStack

import numpy as np
import pytest
from support import Run, checkpoint_epochs, epochs_logged, needs_testbed, only_error, torchrun

import testbed

HOSTS = [{"cores": 1, "mbit": 1000}] * 3


def run_in(space, name="out"):
    return Run(space.folder / name, "", "")


@pytest.mark.parametrize(
    "keys",
    [
        ["cluster=measure"],
        ["model.type=gat", "comm.islands=gloo"],
        ["train.batch_size=30", "comm.compress=bf16", "comm.islands=none"],
    ],
)
def test_the_command_gives_the_losses_of_mpirun(space, keys):
    space.call([*torchrun(3), "--no-python", "graft", "train", space.config, space.cluster(3), "output=out", *keys])
    assert len(run_in(space).summary["ranks"]) == 3
    np.testing.assert_allclose(run_in(space).losses, space.train(*keys, ranks=3).losses, rtol=1e-4)


def test_bad_input_gets_one_message_and_only_the_first_rank_speaks(space):
    result = space.call([*torchrun(3), "--no-python", "graft", "train", "nowhere"], status=1)
    assert "nowhere" in only_error(result)
    assert space.call([*torchrun(2), "--no-python", "graft", "doctor"]).stdout.count("Ready to train") == 1


@pytest.mark.parametrize("agent_has_store", [True, False])
def test_a_script_runs_job_after_job_beside_its_own_process_group(space, monkeypatch, agent_has_store):
    monkeypatch.setenv("TORCH_DISABLE_SHARE_RDZV_TCP_STORE", "0" if agent_has_store else "1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    script = """
        import graft, torch, torch.distributed as dist
        first = graft.train("job.yaml", "gcn", {"output": "first"}, progress=False)
        dist.init_process_group("gloo")
        assert (graft.rank(), graft.size()) == (dist.get_rank(), 2)

        def on_epoch(_):
            dist.all_reduce(total := torch.ones(1))
            assert total == 2

        graft.train("job.yaml", "gcn", {"output": "out"}, on_epoch=on_epoch, progress=False)
        dist.destroy_process_group()
        assert graft.evaluate("first")["test_accuracy"] == first.summary["test_accuracy"]
    """
    (space.folder / "mine.py").write_text(textwrap.dedent(script))
    space.call([*torchrun(2), "mine.py"])
    np.testing.assert_allclose(run_in(space).losses, space.train("model.type=gcn").losses, rtol=1e-4)


def test_a_restart_resumes_each_training_of_a_script_in_its_own_folder(space):
    script = """
        import os, graft

        def die_once(metrics):
            if metrics["epoch"] == 7 and graft.rank() == 1 and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
                os._exit(9)
            epochs.append(metrics["epoch"])

        epochs, keys = [], {"train.checkpoint_every": 2, "cluster": "cluster2.yaml"}
        runs = [graft.train("job.yaml", "gcn", keys, on_epoch=hook, progress=False) for hook in (None, die_once)]
        unbroken, resumed = ([line["loss"] for line in run.metrics] for run in runs)
        assert epochs[0] == 7 and unbroken == resumed
    """
    (space.folder / "mine.py").write_text(textwrap.dedent(script))
    space.cluster(2)
    space.call([*torchrun(2, "--max-restarts=1"), "mine.py"])
    assert len([*(space.folder / "runs").iterdir()]) == 2


def test_a_restart_does_not_take_up_an_earlier_run_that_was_refused(space):
    space.graft("train", space.config, "output=out")
    command = [
        *torchrun(2, "--max-restarts=1"),
        "--no-python",
        "graft",
        "train",
        space.config,
        "output=out",
        "train.epochs=20",
    ]
    assert space.call(command, status=1).stderr.count("it holds an earlier run's checkpoint") == 2
    assert epochs_logged(space.folder / "out") == 10


@needs_testbed
def test_the_job_goes_on_when_a_host_is_killed(space):
    elastic = ["--nnodes=2:3", "--max-restarts=3", "--rdzv-backend=c10d", f"--rdzv-endpoint={testbed.address(0)}:29400"]
    keys = ["train.epochs=600", "train.checkpoint_every=20"]
    program = ["graft", "train", space.config, space.cluster(3), *keys, "output=out", "overwrite=true"]
    with space.testbed(hosts=HOSTS) as bed, ExitStack() as stack:
        agents = []
        for rank in range(3):
            timing = f"--rdzv-conf=is_host={int(rank == 0)},keep_alive_interval=1,last_call_timeout=8"
            agents.append(
                stack.enter_context(space.start(bed.torchrun(rank, program, [*elastic, timing]), f"agent{rank}"))
            )
        agents[0].wait_until(lambda: checkpoint_epochs(space.folder / "out"))
        for pid in testbed.sh(f"ip netns pids {bed.host(1)}").split():
            os.kill(int(pid), signal.SIGKILL)
        assert (agents[0].wait(), agents[2].wait()) == (0, 0), agents[0].stderr
    assert (
        f"rank 1 on {bed.host(1)} stopped answering" in agents[0].stderr and "resuming on 2 ranks" in agents[0].stderr
    )
    assert len(run_in(space).summary["ranks"]) == 2
    np.testing.assert_allclose(run_in(space).losses[:100], space.train(*keys).losses[:100], rtol=2e-2)
    assert [line["epoch"] for line in run_in(space).metrics] == [*range(1, 601)]


@needs_testbed
def test_a_host_that_is_cut_off_is_named(space):
    program = [
        "graft",
        "train",
        space.config,
        space.cluster(3),
        "train.epochs=1000000",
        "comm.timeout_seconds=6",
        "output=out",
    ]
    with space.testbed(hosts=HOSTS) as bed, ExitStack() as stack:
        first, *_ = (stack.enter_context(space.start(bed.torchrun(rank, program), f"agent{rank}")) for rank in range(3))
        first.wait_until(lambda: epochs_logged(space.folder / "out") > 1)
        bed.set_link("h2-eth0", up=False)
        assert first.wait(60) != 0
    assert f"rank 2 on {bed.host(2)} stopped answering" in only_error(first)


@needs_testbed
@pytest.mark.parametrize(
    ("words", "keys"), [(["env", "GLOO_SOCKET_IFNAME=ib7,plane1"], []), ([], ["comm.planes=[plane1]"])]
)
def test_rows_travel_on_the_network_that_is_named(space, words, keys):
    with space.testbed(hosts=HOSTS, planes=[1000, 1000]) as bed:
        program = [*words, "graft", "train", space.config, space.cluster(3), *keys, "train.epochs=300", "output=out"]
        space.call(bed.command_under_torchrun(program))
        counted = bed.counters()
    assert counted["h1-plane1"] > 3 * counted["h1-eth0"] and counted["h1-plane0"] < 10_000
    np.testing.assert_allclose(run_in(space).losses[:10], space.train().losses, rtol=1e-4)
