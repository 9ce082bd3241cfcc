"""graft launch and the manual's own lines, through a real sshd and a real SLURM in the testbed's namespaces."""

import os
import re
import shlex
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from services import Services, is_installed
from support import HAS_TESTBED, ROOT, Run, checkpoint_epochs, epochs_logged, only_error

import testbed

NAMES = ["big-box", "old-box", "far-box"]
MANUAL = (ROOT / "docs" / "cluster.md").read_text()
OVER_SSH, WITH_MPIRUN, UNDER_SLURM = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
needs_ssh = pytest.mark.skipif(not (HAS_TESTBED and is_installed("sshd")), reason="needs the testbed and OpenSSH")
needs_slurm = pytest.mark.skipif(
    not (HAS_TESTBED and is_installed("slurmd", "slurmctld", "munged")), reason="needs the testbed and SLURM"
)


@contextmanager
def hosts(space):
    with space.testbed(hosts=[{"cores": 1, "mbit": 1000}] * len(NAMES)) as bed:
        yield Services(bed, NAMES)


@pytest.fixture
def ssh(space):
    with hosts(space) as services:
        services.start_ssh()
        yield services


def as_user(services, *program):
    """On the first host, which alone has graft and mpirun on its PATH."""
    return services.on_host(0, program, os.environ["PATH"])


def launch(services, *arguments, names=NAMES):
    return as_user(services, "graft", "launch", "--hosts", ",".join(names), *arguments)


def expect_a_run_on(names, space, folder):
    run = Run(folder, "", "")
    assert re.findall(r'host: "([\w-]+)"', (folder / "cluster.yaml").read_text()) == names
    np.testing.assert_allclose(run.losses, space.train().losses, rtol=1e-4)


def only_run(space):
    (summary,) = space.folder.glob("runs/*/summary.json")
    return summary.parent


@needs_ssh
@pytest.mark.parametrize("script", [OVER_SSH, WITH_MPIRUN], ids=["launch", "mpirun"])
def test_the_manuals_lines_work_over_ssh(space, ssh, script):
    space.call(as_user(ssh, "bash", "-ec", script))
    expect_a_run_on(NAMES, space, only_run(space))


@needs_ssh
def test_ranks_follow_the_list_of_hosts_and_arguments_stay_whole(space, ssh):
    names = ["far-box", "far-box", "big-box"]
    output = "my $run; 'x'"
    space.call(launch(ssh, "--", "train", space.config, f'output="{output}"', "comm.islands=gloo", names=names))
    expect_a_run_on(names, space, space.folder / output)


@needs_ssh
def test_the_line_that_is_shown_runs_by_itself(space, ssh):
    line = space.call(launch(ssh, "--dry-run", "--", "doctor")).stdout
    assert "172.17" not in line
    assert space.call(as_user(ssh, *shlex.split(line))).stdout.count("2 of 2") == 3


@needs_ssh
def test_the_manuals_ports_get_through_a_firewall(space, ssh):
    for rank in range(len(NAMES)):
        rule = f"ip -n {ssh.bed.host(rank)} rule add"
        for order, ports in enumerate(["dport 22", "sport 22", "dport 20000-20199", "sport 20000-20199"], 1):
            testbed.sh(f"{rule} priority {order} ipproto tcp {ports} table main")
        testbed.sh(f"{rule} priority 9 ipproto tcp prohibit")
    options = " ".join(re.findall(r"`(--mca btl_tcp_port.*?|--prtemca \w+_ports .*?)`", MANUAL))
    assert space.call(launch(ssh, "--mpirun", f"mpirun {options}", "--", "doctor")).stdout.count("2 of 2") == 3


@needs_ssh
def test_sites_on_different_subnets_are_joined(space, ssh):
    far = ssh.bed.host(2)
    testbed.sh(f"ip -n {far} addr flush dev eth0")
    testbed.sh(f"ip -n {far} addr add 10.78.0.1/24 dev eth0")
    for rank, subnet in enumerate(["10.78.0.0/24", "10.78.0.0/24", "10.77.0.0/24"]):
        testbed.sh(f"ip -n {ssh.bed.host(rank)} route add {subnet} dev eth0")
    result = space.call(launch(ssh, "--", "doctor", names=[*NAMES[:2], "10.78.0.1"]))
    assert "10.77.0.0/24,10.78.0.0/24" in result.stdout
    assert result.stdout.count("2 of 2") == 3


@needs_ssh
def test_the_chosen_network_is_the_only_one_for_gloo_and_nccl(space, ssh):
    for rank in range(len(NAMES)):
        testbed.sh(f"ip -n {ssh.bed.host(rank)} link add link eth0 name vpn{rank} type macvlan mode bridge")
        testbed.sh(f"ip -n {ssh.bed.host(rank)} addr add 10.99.0.{rank + 1}/24 dev vpn{rank}")
        testbed.sh(f"ip -n {ssh.bed.host(rank)} link set vpn{rank} up")
    arguments = [
        "--network",
        "10.99.0.0/24",
        "--",
        "train",
        space.config,
        "comm.islands=gloo",
        "train.epochs=1000000",
        "output=out",
    ]
    with space.start(launch(ssh, *arguments)) as job:
        job.wait_until(lambda: epochs_logged(space.folder / "out") > 1)
        sockets = testbed.sh(f"ip netns exec {ssh.bed.host(1)} ss -Htnp state established").splitlines()
    peers = [line.split()[3] for line in sockets if '"graft"' in line and not line.split()[3].startswith("127.")]
    assert peers and all(peer.startswith("10.99.0.") for peer in peers)
    assert "NCCL_SOCKET_IFNAME==vpn0,vpn1,vpn2" in job.stdout and "NCCL_NET=Socket" in job.stdout


@needs_ssh
def test_a_public_address_needs_a_firewall(space, ssh):
    testbed.sh(f"ip -n {ssh.bed.host(1)} addr add 11.22.33.44/32 dev eth0")  # Nothing is routed out of the testbed.
    assert "old-box has the public address 11.22.33.44" in only_error(space.call(launch(ssh, "--", "doctor"), status=2))
    line = shlex.split(space.call(launch(ssh, "--firewall", "--dry-run", "--", "doctor")).stdout)
    assert "Ready to train" in space.call(as_user(ssh, *line)).stdout
    assert "rank 1 on old-box has the public address" in space.call(as_user(ssh, *line[:-1]), status=1).stdout


def test_each_host_may_use_smcuda_and_none_a_network_that_was_not_chosen(space):
    words = shlex.split(space.graft("launch", "--hosts", "localhost", "--dry-run", "--", "doctor").stdout)
    components = words[words.index("btl") + 1]
    assert components.startswith("^") and "sm" not in components and {"tcp", "uct"} <= {*components.split(",")}


@needs_ssh
def test_each_fault_of_a_host_is_named_before_anything_starts(space):
    with hosts(space) as services:
        services.hidden[2] = Path(shutil.which("graft")).resolve().parent
        services.start_ssh()

        def error(*arguments, names=NAMES[:2]):
            return only_error(space.call(launch(services, *arguments, "--", "doctor", names=names), status=2))

        assert "far-box has no /" in error(names=NAMES)
        assert re.search("10.77.0.9 cannot be reached by ssh .*No route", error(names=["big-box", "10.77.0.9"]))
        assert "Permission denied" in error("--ssh", "ssh -o PubkeyAuthentication=no")
        assert "both have the address 172.17.0.1" in error("--network", "docker0")
        assert "big-box has no address on 10.9.0.0/16" in error("--network", "10.9.0.0/16")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("echo Welcome; echo graft 99.0.0", "has graft 99.0.0 and this host has"),
        ("graft describe-host | sed 's/MPI v[0-9]*/MPI v3/'", "install the same MPI"),
        ("echo 'graft: error while loading shared libraries: libc10.so' >&2; exit 127", "libc10.so"),
        ("SSH_CONNECTION='0.0.0.2 1 0.0.0.1 22' graft describe-host", "through address translation"),
    ],
)
def test_a_host_that_differs_is_refused(space, answer, message):
    mock = space.folder / "mock-ssh"
    mock.write_text(f"#!/bin/sh\n{answer}\n")
    mock.chmod(0o755)
    # No host can have this address, and only the mock is given it.
    assert message in space.error("launch", "--hosts", "localhost,0.0.0.1", "--ssh", mock, "--dry-run", "--", "doctor")


def test_bad_options_are_refused(space):
    for arguments, message in [
        (["--hosts=-oProxyCommand=x", "--", "doctor"], "give names or IPv4 addresses"),
        (["--hosts", "localhost", "--restart", "--", "doctor"], "--restart resumes a training"),
        (["--hosts", "localhost", "--mpirun", "no-such-mpirun", "--", "doctor"], "name it with --mpirun"),
        (["--hosts", "localhost", "--mpirun", "env", "--", "doctor"], "name it with --mpirun"),
    ]:
        assert message in space.error("launch", *arguments)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, 130), (signal.SIGUSR1, 0)])
def test_a_signal_to_the_launcher_saves_and_stops(space, number, status):
    arguments = ["train", space.config, space.cluster(2), "train.epochs=1000000", "output=out"]
    with space.start(space.command("launch", "--hosts", "localhost,localhost", "--restart", "--", *arguments)) as job:
        job.wait_until(lambda: epochs_logged(space.folder / "out") >= 3)
        job.process.send_signal(number)
        assert job.wait() == status
    assert f"Saved and stopped after epoch {max(checkpoint_epochs(space.folder / 'out'))};" in job.stdout


def test_restarting_gives_up_where_it_cannot_help(space):
    command = ["launch", "--hosts", "localhost", "--restart", "--", "train", space.config]
    assert space.graft(*command, "train.epoch=1", status=2).stdout.count("mpirun") == 1
    assert "failed 3 times in a row" in space.graft(*command, "train.lr=1e30", "output=out", status=1).stderr


@needs_ssh
def test_a_restart_resumes_on_the_surviving_hosts(space, ssh):
    folder = space.folder / "out"
    settings = ["train.checkpoint_every=5", "train.lr=0.001", "train.epochs=1000000"]
    arguments = ["train", space.config, space.cluster(3), *settings, "comm.timeout_seconds=6", "output=out"]
    with space.start(launch(ssh, "--restart", "--", *arguments)) as job:
        job.wait_until(lambda: checkpoint_epochs(folder))
        ssh.bed.set_link("h1-eth0", up=False)
        job.wait_until("Resuming after epoch")
        compared = epochs_logged(folder) + 20
        job.wait_until(lambda: epochs_logged(folder) >= compared)
        job.process.send_signal(signal.SIGUSR1)
        assert job.wait() == 0
    assert "old-box is left out" in job.stderr
    assert "resuming on 2 of 3 ranks" in job.stderr
    unbroken = space.train(*settings, f"train.epochs={compared}")
    np.testing.assert_allclose(Run(folder, "", "").losses[:compared], unbroken.losses, rtol=1e-2)


@needs_slurm
def test_under_slurm(space):
    (space.folder / "job.sh").write_text(UNDER_SLURM)
    step = ["srun", "--nodes=3", "--export=ALL,OMPI_MCA_btl_tcp_if_include=eth0"]
    train = ["graft", "train", space.config, "output=step"]
    with hosts(space) as services:
        services.start_slurm()
        space.call(as_user(services, "sbatch", "--wait", "job.sh"))
        assert "PMIx" in only_error(space.call(as_user(services, *step, "--mpi=none", *train), status=2))
        assert not (space.folder / "step").exists()
        space.call(as_user(services, *step, "--mpi=pmix", *train))
    expect_a_run_on(sorted(NAMES), space, only_run(space))
    expect_a_run_on(sorted(NAMES), space, space.folder / "step")


def test_a_step_of_more_tasks_than_ranks_is_refused_once(space, monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert "srun started 4 tasks" in space.refusal()
    assert space.train(ranks=2).losses  # as under an mpirun, whose daemons are the step
    monkeypatch.setenv("SLURM_PROCID", "3")
    assert space.graft("doctor", status=2).stderr == ""


def test_the_doctor_counts_threads_as_a_job_does(space, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert re.search(r" 7 +\d+ MiB", space.graft("doctor").stdout)
