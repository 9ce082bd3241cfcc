"""What a job does to its process: the sockets on which it listens, and torch's precision."""

import ipaddress
import os
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import epochs_logged

needs_package = pytest.mark.skipif(find_spec("graft") is None, reason="needs the Python package")
pytestmark = pytest.mark.usefixtures("users_environment")

HAS_NAMESPACES = subprocess.run(["sh", "-c", "unshare --net ip link set lo up"], check=False).returncode == 0
needs_namespaces = pytest.mark.skipif(not HAS_NAMESPACES, reason="needs root and ip")
# A host of its own, with a network that leads nowhere.
MAKE_HOST = """
ip link set lo up && ip link add lan type veth peer name far && ip addr add 10.77.9.1/24 dev lan &&
ip link set lan up && ip link set far up && exec "$@"
"""
ENDLESS = ["train.epochs=1000000", "train.checkpoint_every=0", "output=out"]
MPIRUN = ["mpirun", "--oversubscribe", "-np", "3"]
TRAIN_IN_PYTHON = "import sys, graft; graft.train('graph', 'gcn', sys.argv[1:])"


@pytest.fixture
def users_environment(monkeypatch, tmp_path):
    """Without the settings that ./dev and the other tests give Open MPI."""
    for name in [name for name in os.environ if name.startswith(("OMPI_MCA_", "GLOO_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


def family_of(pid):
    children = [
        int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
    ]
    return [pid, *(member for child in children for member in family_of(child))]


def addresses_of(pid):
    """Those on which the process listens for TCP, or has bound a socket for UDP."""
    listening, unconnected = "0A", "07"
    files = {os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()}
    for table in filter(Path.exists, (Path(f"/proc/{pid}/net/{name}") for name in ("tcp", "tcp6", "udp", "udp6"))):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            if row[3] in (listening, unconnected) and f"socket:[{row[9]}]" in files:
                digits = row[1].partition(":")[0]
                words = (int(digits[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(digits), 8))
                yield ipaddress.ip_address(b"".join(words))


def listened_on(space, command):
    """The addresses of all its processes but mpirun, until the command has ended well or has trained two epochs."""
    found = set()

    def look():
        """A process or a file may be gone by the time that it is read."""
        with suppress(FileNotFoundError, ProcessLookupError):
            for pid in family_of(job.process.pid):
                if Path(f"/proc/{pid}/comm").read_text().strip() not in ("mpirun", "prterun"):
                    found.update(map(str, addresses_of(pid)))
            return True
        return False

    with space.start(["unshare", "--net", "sh", "-c", MAKE_HOST, "-", *map(str, command)]) as job:
        job.wait_until(lambda: (look() and epochs_logged(space.folder / "out") > 1) or job.process.poll() == 0)
    return found


@needs_namespaces
@pytest.mark.parametrize(
    "arguments",
    [
        ["train", "job.yaml", *ENDLESS, "comm.islands=gloo", "comm.planes=[lan]"],
        ["info", "graph"],
        ["partition", "job.yaml", "--parts", "2", "--out", "plan"],
        ["profile", "--out", "measured.yaml"],
        ["bench", "--megabytes", "1"],
        ["doctor"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_lone_process_does_not_listen(space, monkeypatch, arguments):
    monkeypatch.setenv("OMPI_MCA_btl", "self,tcp")  # as in the profile of someone who also runs jobs on a cluster
    assert listened_on(space, ["graft", *arguments]) == set()


@needs_namespaces
@pytest.mark.parametrize(
    "launcher",
    [
        MPIRUN,
        [*MPIRUN, "--mca", "btl", "^ofi", "--mca", "pml", "ob1"],
        [*MPIRUN, "--mca", "btl_tcp_if_include", "lan"],
        [*MPIRUN, "env", "-u", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_NODES=1"],
    ],
    ids=["plain", "exclusion", "network", "as under srun"],
)
def test_ranks_on_one_host_do_not_listen(space, launcher):
    assert listened_on(space, [*launcher, "graft", "train", space.config, *ENDLESS, "comm.planes=[lan]"]) == set()


@needs_namespaces
@pytest.mark.parametrize("network", [[], ["--network", "lan"]], ids=["plain", "network"])
def test_ranks_that_are_launched_on_this_host_do_not_listen(space, network):
    launch = ["graft", "launch", "--hosts", "localhost,localhost", *network, "--"]
    assert listened_on(space, [*launch, "train", space.config, space.cluster(2), *ENDLESS]) == set()


@needs_namespaces
def test_gloo_on_one_host_listens_on_loopback(space, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lan")
    cluster = space.write_yaml("even.yaml", {"ranks": [{"dense_gflops": 1, "mbit": 1000}] * 3})
    train = ["graft", "train", space.config, f"cluster={cluster}", *ENDLESS, "comm.islands=gloo"]
    assert listened_on(space, [*MPIRUN, *train]) == {"127.0.0.1"}


@needs_namespaces
@needs_package
@pytest.mark.parametrize("launcher", [[], MPIRUN], ids=["alone", "mpirun"])
def test_python_does_not_listen(space, launcher):
    assert listened_on(space, [*launcher, sys.executable, "-c", TRAIN_IN_PYTHON, *ENDLESS]) == set()


@needs_namespaces
@pytest.mark.parametrize(("choice", "in_file"), [("self,tcp", False), ("^sm,vader,ofi", False), ("self,tcp", True)])
def test_a_user_who_asks_for_tcp_gets_it(space, choice, in_file):
    (space.folder / ".openmpi").mkdir()
    (space.folder / ".openmpi" / "mca-params.conf").write_text(f"btl = {choice}\n" if in_file else "")
    launcher = [*MPIRUN, "--mca", "btl_tcp_if_include", "lo", *([] if in_file else ["--mca", "btl", choice])]
    assert listened_on(space, [*launcher, "graft", "train", space.config, space.cluster(3), *ENDLESS])


def test_an_empty_registration_of_openmp_under_the_same_process_id_does_no_harm(space):
    leave_one = f': > /dev/shm/__KMP_REGISTERED_LIB_$$_{os.getuid()} && exec "$@"'
    space.call(["sh", "-c", leave_one, "-", "graft", "train", space.config, space.cluster(1), "threads=2"])


PRECISIONS = """
import graft, torch
from torch import backends

def read(setting):
    try:
        return setting()
    except RuntimeError:  # torch refuses to tell the older settings while the newer ones disagree
        return None

def precisions():
    newer = [level.fp32_precision for level in (backends, backends.cuda.matmul, backends.mkldnn.matmul)]
    return [*newer, read(torch.get_float32_matmul_precision), read(lambda: backends.cuda.matmul.allow_tf32)]

def now_and_inherited():
    general, now = backends.fp32_precision, precisions()
    backends.fp32_precision = "ieee" if general == "tf32" else "tf32"
    inherited = precisions()
    backends.fp32_precision = general
    return now, inherited

def train(tf32):
    before, during = now_and_inherited(), []
    keys = ["cluster=cluster1.yaml", "train.epochs=2", "model.hidden=256", f"tf32={str(tf32).lower()}"]
    run = graft.train("graph", "gcn", keys, on_epoch=lambda _: during.append(precisions()[1:]))
    assert during == [["tf32", "ieee", "high", True] if tf32 else ["ieee", "ieee", "highest", False]] * 2, during
    assert now_and_inherited() == before, (before, now_and_inherited())
    return [line["loss"] for line in run.metrics]

losses = train(False)
for setting in SETTINGS:
    exec(setting)
    assert train(False) == train(True) == losses, setting
"""


@needs_package
def test_torchs_precision_in_either_style_changes_no_job_and_is_put_back(space):
    settings = [
        "backends.fp32_precision = 'tf32'",
        "backends.fp32_precision = 'none'; backends.cuda.matmul.fp32_precision = 'tf32'",
        "backends.mkldnn.matmul.fp32_precision = 'bf16'",
        "torch.set_float32_matmul_precision('medium')",
        "backends.cuda.matmul.fp32_precision = 'ieee'",
        "torch.set_float32_matmul_precision('highest'); backends.cuda.matmul.allow_tf32 = True",
    ]
    space.cluster(1)
    space.call([sys.executable, "-c", f"SETTINGS = {settings!r}{PRECISIONS}"])
