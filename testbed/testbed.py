#!/usr/bin/env python3
"""Run an MPI job on an unequal cluster that is laid out on one Linux machine. Needs root, ip and tc.

    testbed.py CLUSTER.json [--ranks 0,2] [--counters FILE] -- COMMAND ...

Every host is a network namespace with its own name, a CPU quota and a shaped NIC, and runs one rank.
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
from collections.abc import Sequence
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
    sh(f"tc -n {namespace} qdisc add dev {device} root tbf rate {mbit}mbit burst {burst(mbit)} latency 400ms")


def address(rank: int) -> str:
    return f"10.77.0.{rank + 1}"


class Quotas:
    """CPU quotas under cgroup v1 or v2."""

    def __init__(self, mount: Path = Path("/sys/fs/cgroup")) -> None:
        self.unified = (mount / "cgroup.controllers").exists()
        self.root = mount if self.unified else mount / "cpu"

    def add(self, name: str, cores: float) -> None:
        group, quota = self.root / name, int(cores * PERIOD_US)
        group.mkdir()
        if self.unified:
            (self.root / "cgroup.subtree_control").write_text("+cpu")
            (group / "cpu.max").write_text(f"{quota} {PERIOD_US}")
        else:
            (group / "cpu.cfs_period_us").write_text(str(PERIOD_US))
            (group / "cpu.cfs_quota_us").write_text(str(quota))

    def remove(self, name: str) -> None:
        for _ in range(50):  # a process that was just killed takes a moment to leave
            with contextlib.suppress(OSError):
                (self.root / name).rmdir()
            if not (self.root / name).exists():
                return
            time.sleep(0.1)


class Testbed:
    """A cluster that exists inside a `with` block."""

    def __init__(self, cluster: Path) -> None:
        self.cluster: dict[str, Any] = json.loads(cluster.read_text())
        self.hosts: list[dict[str, Any]] = self.cluster["hosts"]
        self.prefix = f"graft{os.getpid()}"
        self.switch = f"{self.prefix}-sw"
        self.quotas = Quotas()
        self.cleanup = contextlib.ExitStack()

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
        for site in sorted({0, *(host.get("site", 0) for host in self.hosts)}):
            sh(f"ip -n {self.switch} link add site{site} up type bridge")
            if site == 0:
                continue
            sh(f"ip -n {self.switch} link add uplink{site} type veth peer name core{site}")
            for device, bridge in ((f"uplink{site}", f"site{site}"), (f"core{site}", "site0")):
                sh(f"ip -n {self.switch} link set {device} master {bridge} up")
                shape(self.switch, device, self.cluster["uplink_mbit"])

    def _add_host(self, rank: int) -> None:
        name, host, port = self.host(rank), self.hosts[rank], f"h{rank}-eth0"
        self.cleanup.callback(self.quotas.remove, name)
        self.quotas.add(name, host["cores"])
        self._add_namespace(name)
        sh(f"ip -n {name} link set lo up")
        sh(f"ip -n {self.switch} link add {port} type veth peer name eth0 netns {name}")
        sh(f"ip -n {self.switch} link set {port} master site{host.get('site', 0)} up")
        sh(f"ip -n {name} addr add {address(rank)}/24 dev eth0")
        sh(f"ip -n {name} link set eth0 up")
        shape(self.switch, port, host["mbit"])
        peers = {a + b - rank: mbit for a, b, mbit in self.cluster.get("slow_pairs", []) if rank in (a, b)}
        if not peers:
            shape(name, "eth0", host["mbit"])
            return
        sh(f"tc -n {name} qdisc add dev eth0 root handle 1: htb default 1")
        for index, mbit in enumerate([host["mbit"], *peers.values()], 1):
            sh(
                f"tc -n {name} class add dev eth0 parent 1: classid 1:{index} htb rate {mbit}mbit "
                f"burst {burst(mbit)} cburst {burst(mbit)} quantum 60000"
            )
        for index, peer in enumerate(peers, 2):
            match = f"u32 match ip dst {address(peer)}"
            sh(f"tc -n {name} filter add dev eth0 parent 1: protocol ip {match} flowid 1:{index}")

    def command(self, program: Sequence[str | Path], ranks: Sequence[int] = ()) -> list[str]:
        """The command line that runs `program` under mpirun on the given hosts, or on all."""
        ranks = ranks or range(len(self.hosts))
        scratch = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        agent, enter = scratch / "agent", scratch / "enter"
        # The agent stands in for ssh. It uses nsenter because `ip netns exec` remounts /sys and hides the cgroups.
        agent.write_text(
            f"#!/bin/bash\nh={self.prefix}-h$(( ${{1##*.}} - 1 )); shift\n"
            'exec nsenter --net=/run/netns/$h unshare --uts bash -c "hostname $h; $*"\n'
        )
        enter.write_text(
            f'#!/bin/bash -e\necho $$ > {self.quotas.root}/$(hostname)/cgroup.procs\nexec taskset -c {CPU} "$@"\n'
        )
        agent.chmod(0o755)
        enter.chmod(0o755)
        first = self.host(ranks[0])
        launcher = shlex.split(
            f"""nsenter --net=/run/netns/{first} unshare --uts bash -c 'hostname {first}; exec "$@"' -
            mpirun --allow-run-as-root --prtemca plm_ssh_agent {agent} --prtemca plm_ssh_no_tree_spawn 1
            --host {",".join(map(address, ranks))} --bind-to none --mca pml ob1 --mca btl tcp,self
            --mca btl_tcp_if_include eth0 -x OMP_NUM_THREADS=1 -x TESTBED_SCRATCH={scratch} {enter}"""
        )
        return [*launcher, *map(str, program)]

    def counters(self) -> dict[str, int]:
        """The bytes that the kernel has counted on every link, both directions added."""
        counted = {
            link["ifname"]: link["stats64"]["rx"]["bytes"] + link["stats64"]["tx"]["bytes"]
            for link in json.loads(sh(f"ip -n {self.switch} -j -s link show type veth"))
            if not link["ifname"].startswith("core")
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
        rates = {f"h{rank}-eth0": host["mbit"] for rank, host in enumerate(self.hosts)}
        rates |= {f"uplink{host['site']}": self.cluster["uplink_mbit"] for host in self.hosts if host.get("site", 0)}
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
