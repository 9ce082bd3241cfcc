#!/usr/bin/env python3
"""Run a job on an unequal cluster that is laid out on one Linux machine. Needs root, ip and tc.

    testbed.py CLUSTER.json [--ranks 0,2] [--counters FILE] -- COMMAND ...

Every host is a network namespace with its own name, a CPU quota and shaped NICs, and runs one rank.
Nothing is routed out of the namespaces, and they are removed at the end. docs/benchmarks.md has the file format.
"""

import argparse
import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

CLUSTERS = Path(__file__).resolve().parent / "clusters"
PERIOD_US = 20_000
# All hosts share one CPU, so that a quota buys the same speed whoever else runs.
CPU = max(os.sched_getaffinity(0))


def sh(command: str) -> str:
    return subprocess.run(command.split(), check=True, stdout=subprocess.PIPE, text=True).stdout


def burst(mbit: float) -> int:
    return max(16_384, int(mbit * 500))  # 4 ms of traffic


def shape(namespace: str, device: str, mbit: float) -> None:
    # This empties the queue, in which a packet larger than the new bucket would stick for ever.
    sh(f"tc -n {namespace} qdisc replace dev {device} root pfifo")
    sh(f"tc -n {namespace} qdisc replace dev {device} root tbf rate {mbit}mbit burst {burst(mbit)} latency 400ms")


def directions(mbit: float | Sequence[float]) -> tuple[float, float]:
    """Out and in."""
    return (mbit[0], mbit[1]) if isinstance(mbit, Sequence) else (mbit, mbit)


def uplinks_of(cluster: Mapping[str, Any]) -> dict[int, dict[str, Any]]:
    """By site: its `mbit`, its delay `ms` and the `parent` site that it leads to."""
    sites = max(host.get("site", 0) for host in cluster["hosts"])
    alike = {"mbit": cluster.get("uplink_mbit"), "ms": cluster.get("uplink_ms", 0), "parent": 0}
    return {site: alike | uplink for site, uplink in enumerate(cluster.get("uplinks", [{}] * sites), 1)}


def address(rank: int, network: int = 0) -> str:
    return f"10.77.{network}.{rank + 1}"


class Quotas:
    """CPU quotas and memory limits under cgroup v1 or v2."""

    def __init__(self, mount: Path = Path("/sys/fs/cgroup")) -> None:
        self.mount = mount
        self.unified = (mount / "cgroup.controllers").exists()
        self.root = mount if self.unified else mount / "cpu"
        self.memory_root = mount if self.unified else mount / "memory"

    def add(self, name: str, cores: float, memory_mib: int | None = None) -> None:
        (self.root / name).mkdir()
        if self.unified:
            (self.root / "cgroup.subtree_control").write_text("+cpu +memory" if memory_mib else "+cpu")
        self.set_cores(name, cores)
        if memory_mib:
            group = self.memory_root / name
            group.mkdir(exist_ok=True)
            (group / ("memory.max" if self.unified else "memory.limit_in_bytes")).write_text(str(memory_mib << 20))

    def set_cores(self, name: str, cores: float) -> None:
        group, quota = self.root / name, int(cores * PERIOD_US)
        if self.unified:
            (group / "cpu.max").write_text(f"{quota} {PERIOD_US}")
        else:
            (group / "cpu.cfs_period_us").write_text(str(PERIOD_US))
            (group / "cpu.cfs_quota_us").write_text(str(quota))

    def remove(self, name: str) -> None:
        for group in (self.root / name, self.memory_root / name):
            for _ in range(50):  # a process that was just killed takes a moment to leave
                with contextlib.suppress(OSError):
                    group.rmdir()
                if not group.exists():
                    break
                time.sleep(0.1)


class Testbed:
    """A cluster that exists inside a `with` block."""

    def __init__(self, cluster: Path) -> None:
        self.cluster: dict[str, Any] = json.loads(cluster.read_text())
        self.hosts: list[dict[str, Any]] = self.cluster["hosts"]
        self.planes: list[float] = self.cluster.get("planes", [])
        self.uplinks = uplinks_of(self.cluster)
        # A delay line handles each frame by itself, so frames are jumbo where there is one.
        self.mtu = 9000 if any(uplink["ms"] for uplink in self.uplinks.values()) else 1500
        self.prefix = f"graft{os.getpid()}"
        self.switch = f"{self.prefix}-sw"
        self.quotas = Quotas()
        self.cleanup = contextlib.ExitStack()
        # What a rank starts with: it joins its host's cgroups.
        self.enter = (
            f"for procs in {self.quotas.mount}/{{,cpu/,memory/}}$(hostname)/cgroup.procs; do "
            f'[[ ! -e $procs ]] || echo $$ > $procs; done; exec taskset -c {CPU} "$@"'
        )

    def host(self, rank: int) -> str:
        return f"{self.prefix}-h{rank}"

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self.cleanup)
            self._add_switch()
            for rank in range(len(self.hosts)):
                self._add_host(rank)
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    def _add_namespace(self, name: str) -> None:
        def remove() -> None:
            for pid in sh(f"ip netns pids {name}").split():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            sh(f"ip netns del {name}")

        sh(f"ip netns add {name}")
        self.cleanup.callback(remove)

    def _add_switch(self) -> None:
        self._add_namespace(self.switch)
        for plane in range(len(self.planes)):
            sh(f"ip -n {self.switch} link add tor{plane} up type bridge")
        for site in (0, *self.uplinks):
            sh(f"ip -n {self.switch} link add site{site} up type bridge")
        for site, uplink in self.uplinks.items():
            near, far = f"uplink{site}", f"core{site}"
            if uplink["ms"]:
                self._add_delay_line(near, far, uplink["ms"])
            else:
                sh(f"ip -n {self.switch} link add {near} type veth peer name {far}")
            for device, bridge, mbit in zip(
                (near, far), (site, uplink["parent"]), directions(uplink["mbit"]), strict=True
            ):
                sh(f"ip -n {self.switch} link set {device} mtu {self.mtu} txqueuelen 10000 master site{bridge} up")
                shape(self.switch, device, mbit)

    def _add_delay_line(self, near: str, far: str, milliseconds: float) -> None:
        script = Path(__file__).with_name("delay_line.py")
        command = ["nsenter", f"--net=/run/netns/{self.switch}", sys.executable, script, near, far, str(milliseconds)]
        line = self.cleanup.enter_context(subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE))
        self.cleanup.callback(line.kill)
        if not (line.stdout and line.stdout.readline()):
            raise RuntimeError("the delay line did not start; it needs /dev/net/tun")

    def _plug(self, rank: int, nic: str, network: int, bridge: str, mbit: float) -> None:
        name, port = self.host(rank), f"h{rank}-{nic}"
        sh(f"ip -n {self.switch} link add {port} mtu {self.mtu} type veth peer name {nic} mtu {self.mtu} netns {name}")
        sh(f"ip -n {self.switch} link set {port} master {bridge} up")
        sh(f"ip -n {name} addr add {address(rank, network)}/24 dev {nic}")
        sh(f"ip -n {name} link set {nic} up")
        shape(self.switch, port, mbit)

    def _add_host(self, rank: int) -> None:
        name, host = self.host(rank), self.hosts[rank]
        self.cleanup.callback(self.quotas.remove, name)
        self.quotas.add(name, host["cores"], host.get("memory_mib"))
        self._add_namespace(name)
        sh(f"ip -n {name} link set lo up")
        mbit_out, mbit_in = directions(host["mbit"])
        self._plug(rank, "eth0", 0, f"site{host.get('site', 0)}", mbit_in)
        for plane, mbit in enumerate(self.planes):
            self._plug(rank, f"plane{plane}", plane + 1, f"tor{plane}", mbit)
            shape(name, f"plane{plane}", mbit)

        peers = {a + b - rank: mbit for a, b, mbit in self.cluster.get("slow_pairs", []) if rank in (a, b)}
        if not peers:
            shape(name, "eth0", mbit_out)
            return

        def add_class(parent: str, index: int, rate: float, most: float) -> None:
            sh(
                f"tc -n {name} class add dev eth0 parent {parent} classid 1:{index} htb rate {rate}mbit "
                f"ceil {most}mbit burst {burst(rate)} cburst {burst(most)} quantum 60000"
            )

        # All classes borrow from the NIC's.
        sh(f"tc -n {name} qdisc add dev eth0 root handle 1: htb default 1")
        add_class("1:", 999, mbit_out, mbit_out)
        for index, mbit in enumerate([mbit_out, *peers.values()], 1):
            add_class("1:999", index, min(mbit, mbit_out / (len(peers) + 1)), mbit)
        for index, peer in enumerate(peers, 2):
            match = f"u32 match ip dst {address(peer)}"
            sh(f"tc -n {name} filter add dev eth0 parent 1: protocol ip {match} flowid 1:{index}")

    def on_host(self, rank: int, program: Sequence[str | Path]) -> list[str]:
        """The command line that runs `program` on one host, outside its quota."""
        name = self.host(rank)
        enter = f"nsenter --net=/run/netns/{name} unshare --uts bash -c 'hostname {name}; exec \"$@\"' -"
        return [*shlex.split(enter), *map(str, program)]

    def launcher(self) -> list[str]:
        """mpirun with all its options but --host. TESTBED_SCRATCH names a fresh folder that the ranks share."""
        scratch = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        agent = scratch / "agent"
        # The agent stands in for ssh. It uses nsenter because `ip netns exec` remounts /sys and hides the cgroups.
        agent.write_text(
            f"#!/bin/bash\nh={self.prefix}-h$(( ${{1##*.}} - 1 )); shift\n"
            'exec nsenter --net=/run/netns/$h unshare --uts bash -c "hostname $h; $*"\n'
        )
        agent.chmod(0o755)
        return shlex.split(
            f"""mpirun --allow-run-as-root --prtemca plm_ssh_agent {agent} --prtemca plm_ssh_no_tree_spawn 1
            --bind-to none --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include eth0 -x OMP_NUM_THREADS=1
            -x TESTBED_SCRATCH={scratch}"""
        )

    def command(self, program: Sequence[str | Path], ranks: Sequence[int] = ()) -> list[str]:
        """The command line that runs `program` under mpirun on the given hosts, or on all."""
        ranks = ranks or range(len(self.hosts))
        hosts = ",".join(map(address, ranks))
        return self.on_host(ranks[0], [*self.launcher(), "--host", hosts, "bash", "-ec", self.enter, "-", *program])

    def torchrun(self, rank: int, program: Sequence[str | Path], options: Sequence[str] = ()) -> list[str]:
        """The command line of one host's agent. Without options, the job has all hosts and is not elastic."""
        static = [f"--nnodes={len(self.hosts)}", f"--node-rank={rank}", f"--master-addr={address(0)}"]
        agent = ["env", "OMP_NUM_THREADS=1", "torchrun", f"--local-addr={address(rank)}", *(options or static)]
        enter = self.enter.replace("$", "$$")  # The agent takes its arguments as templates.
        return self.on_host(rank, [*agent, "--no-python", "bash", "-ec", enter, "-", *program])

    def command_under_torchrun(self, program: Sequence[str | Path]) -> list[str]:
        """As `command`, on all hosts. It ends as the first host's agent does."""
        first, *others = (shlex.join(self.torchrun(rank, program)) for rank in range(len(self.hosts)))
        return ["bash", "-c", "".join(f"{other} & " for other in others) + f"{first}; status=$?; wait; exit $status"]

    def pids(self, rank: int, program: str = "graft") -> list[int]:
        """The processes of this name on a host."""
        found = []
        for pid in sh(f"ip netns pids {self.host(rank)}").split():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_text().strip() == program:
                    found.append(int(pid))
        return found

    def signal(self, rank: int, number: int) -> None:
        for pid in self.pids(rank):
            os.kill(pid, number)

    def set_link(self, name: str, up: bool) -> None:
        """Pulls or plugs a cable, such as h1-plane0, or stops or starts a switch, such as tor0."""
        sh(f"ip -n {self.switch} link set {name} {'up' if up else 'down'}")

    def set_rate(self, name: str, mbit: float) -> None:
        """Sets the rate in both directions of an uplink, such as uplink1, or of a host's cable."""
        shape(self.switch, name, mbit)
        if name.startswith("uplink"):
            shape(self.switch, name.replace("uplink", "core"), mbit)
        else:
            rank, nic = name[1:].split("-")
            shape(self.host(int(rank)), nic, mbit)

    def drop_towards_host(self, port: str) -> None:
        """Fails one direction of a cable, without a sign at either end; `set_rate` mends it."""
        sh(f"tc -n {self.switch} qdisc replace dev {port} root pfifo limit 0")

    def counters(self) -> dict[str, int]:
        """The bytes that the kernel has counted on every link, both directions added."""
        counted = {
            link["ifname"]: link["stats64"]["rx"]["bytes"] + link["stats64"]["tx"]["bytes"]
            for link in json.loads(sh(f"ip -n {self.switch} -j -s link show"))
            if link["ifname"].startswith(("h", "uplink"))
        }
        for a, b, _ in self.cluster.get("slow_pairs", []):
            counted[f"pair{a}-{b}"] = self._bytes_to_peer(a, b) + self._bytes_to_peer(b, a)
        return counted

    def _bytes_to_peer(self, rank: int, peer: int) -> int:
        peers = [a + b - rank for a, b, _ in self.cluster["slow_pairs"] if rank in (a, b)]
        words = sh(f"tc -n {self.host(rank)} -s class show dev eth0 classid 1:{peers.index(peer) + 2}").split()
        return int(words[words.index("Sent") + 1])

    def slowest_links(self) -> list[str]:
        """The names, among the counters, of the links with the lowest rate."""
        rates = {f"h{rank}-eth0": min(directions(host["mbit"])) for rank, host in enumerate(self.hosts)}
        rates |= {f"uplink{site}": min(directions(uplink["mbit"])) for site, uplink in self.uplinks.items()}
        rates |= {f"pair{a}-{b}": mbit for a, b, mbit in self.cluster.get("slow_pairs", [])}
        return [name for name, mbit in rates.items() if mbit == min(rates.values())]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cluster", type=Path)
    parser.add_argument("--ranks", type=lambda text: [int(rank) for rank in text.split(",")], default=[])
    parser.add_argument("--counters", type=Path, help="where to write the bytes on every link")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("network namespaces and cgroups need root; run this with sudo")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with Testbed(args.cluster) as testbed:
        status = subprocess.run(testbed.command(args.command, args.ranks), check=False).returncode
        if args.counters:
            args.counters.write_text(json.dumps(testbed.counters(), indent=1))
        return status


if __name__ == "__main__":
    sys.exit(main())
