"""What a real cluster has and the testbed's own agent hides: OpenSSH, SLURM, host names and Docker's bridge."""

import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from testbed import Testbed, address, sh

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def is_installed(*programs: str) -> bool:
    return all(shutil.which(program, path=SYSTEM_PATH) for program in programs)


class Services:
    """They run in the testbed's namespaces, with throwaway keys and a clean environment, and end with it."""

    def __init__(self, bed: Testbed, names: Sequence[str]) -> None:
        self.bed, self.names = bed, names
        self.folder = Path(bed.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.hidden: dict[int, Path] = {}  # by host: a folder that it lacks, if set before its services start
        (self.folder / "hosts").write_text(
            "127.0.0.1 localhost\n" + "".join(f"{address(rank)} {name}\n" for rank, name in enumerate(names))
        )
        (self.folder / "ssh_config").touch()
        for rank in range(len(names)):
            (self.folder / f"run{rank}" / "sshd").mkdir(parents=True)
            sh(f"ip -n {bed.host(rank)} link add docker0 up type veth peer name container")
            sh(f"ip -n {bed.host(rank)} link set container up")
            sh(f"ip -n {bed.host(rank)} addr add 172.17.0.1/16 dev docker0")

    def on_host(self, rank: int, program: Sequence[str | Path], path: str = SYSTEM_PATH) -> list[str]:
        """The command line that runs `program` as a user who has logged in there. Only host 0 has a key for ssh."""
        mounts = {"/etc/hosts": self.folder / "hosts", "/run": self.folder / f"run{rank}"}
        if rank == 0 and Path("/etc/ssh/ssh_config").exists():
            mounts["/etc/ssh/ssh_config"] = self.folder / "ssh_config"
        steps = [["hostname", self.names[rank]], *(["mount", "--bind", str(own), at] for at, own in mounts.items())]
        if rank in self.hidden:
            steps.append(["mount", "-t", "tmpfs", "none", str(self.hidden[rank])])
        script = "; ".join([*map(shlex.join, steps), 'exec "$@"'])
        enter = ["nsenter", f"--net=/run/netns/{self.bed.host(rank)}", "unshare", "--uts", "--mount"]
        allowances = ["OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"]
        environment = [f"PATH={path}", f"HOME={self.folder}", f"SLURM_CONF={self.folder}/slurm.conf", *allowances]
        return [*enter, "sh", "-ec", script, "-", "env", "-i", *environment, *map(str, program)]

    def _start(self, rank: int, *program: str | Path) -> None:
        with (self.folder / "log").open("a") as log:
            daemon = subprocess.Popen(self.on_host(rank, program), stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.bed.cleanup.enter_context(daemon)
        self.bed.cleanup.callback(daemon.kill)

    def _wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 30
        while not is_ready():
            if time.monotonic() > deadline:
                raise RuntimeError(f"a service did not start:\n{(self.folder / 'log').read_text()}")
            time.sleep(0.1)

    def _answers(self, *program: str) -> str:
        return subprocess.run(self.on_host(0, program), capture_output=True, text=True, check=False).stdout

    def start_ssh(self) -> None:
        folder = self.folder
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "known_hosts").write_text(f"* {(folder / 'host_key.pub').read_text()}")
        (folder / "ssh_config").write_text(
            f"IdentityFile {folder}/user_key\nIdentitiesOnly yes\nUserKnownHostsFile {folder}/known_hosts\n"
        )
        (folder / "sshd_config").write_text(
            f"HostKey {folder}/host_key\nAuthorizedKeysFile {folder}/user_key.pub\nStrictModes no\nUsePAM no\n"
            f"PasswordAuthentication no\nKbdInteractiveAuthentication no\nPidFile none\nSetEnv HOME={folder}\n"
        )
        for rank in range(len(self.names)):
            self._start(rank, str(shutil.which("sshd", path=SYSTEM_PATH)), "-D", "-e", "-f", folder / "sshd_config")
        self._wait_until(lambda: all(self._answers("ssh", "-oBatchMode=yes", name, "echo up") for name in self.names))

    def start_slurm(self) -> None:
        folder = self.folder
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        settings = {
            "ClusterName": "testbed",
            "SlurmctldHost": self.names[0],
            "AuthInfo": f"socket={folder}/munge",
            "StateSaveLocation": folder / "state",
            "SlurmdSpoolDir": "/run/spool",
            "TmpFS": "/run",
            "SlurmdParameters": "config_overrides",
            "ProctrackType": "proctrack/linuxproc",
            "TaskPlugin": "task/none",
            "MailProg": "/bin/true",
            "NodeName": f"{','.join(self.names)} CPUs=1 RealMemory=4000",
            "PartitionName": "all Nodes=ALL Default=YES",
        }
        (folder / "slurm.conf").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self._start(0, "munged", "--foreground", "--force", f"--socket={folder}/munge", *files)
        self._wait_until((folder / "munge").exists)
        self._start(0, "slurmctld", "-D")
        for rank in range(len(self.names)):
            self._start(rank, "slurmd", "-D")
        self._wait_until(lambda: self._answers("sinfo", "-ho", "%t %D").split() == ["idle", str(len(self.names))])
