"""Graphs to test on, and running graft on them."""

import atexit
import csv
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml

import testbed

ROOT = Path(__file__).resolve().parents[2]
DATASETS = Path(os.environ.get("GRAFT_DATASETS", ROOT.parent / "shared" / "datasets"))
NO_MIGRATION = ["plan.replicate=false", "plan.relay=false", "plan.partial_sums=false"]


HAS_TESTBED = shutil.which("tc") and os.access(testbed.Quotas().root, os.W_OK) and os.system("unshare --net true") == 0
needs_testbed = pytest.mark.skipif(not HAS_TESTBED, reason="needs root, tc and writable cgroups")


def real_dataset(name):
    if not (DATASETS / name).exists():
        pytest.skip(f"{name} is not in GRAFT_DATASETS")
    return DATASETS / name


def random_graph(vertices=300, features=13, classes=5, density=1.0, seed=0):
    """Directed, with repeated edges, self loops, hubs in and out, isolated vertices, and training in one corner."""
    rng = np.random.default_rng(seed)
    linked = max(1, vertices - vertices // 20)
    source = rng.integers(linked, size=4 * vertices)
    near = np.clip(source + rng.integers(-12, 13, size=len(source)), 0, linked - 1)
    target = np.where(rng.random(len(source)) < 0.9, near, rng.integers(linked, size=len(source)))
    spokes = rng.integers(linked, size=(2, vertices // 3))
    hubs = np.stack([np.r_[spokes[0], 0 * spokes[1]], np.r_[0 * spokes[0] + linked // 2, spokes[1]]])
    y = rng.integers(classes, size=vertices)
    y[-1] = classes - 1
    train = (np.arange(vertices) <= vertices // 3) & (rng.random(vertices) < 0.8)
    train[0] = True
    val = ~train & (rng.random(vertices) < 0.5)
    x = (rng.normal(size=(vertices, features)) + y[:, None] / classes) * (rng.random((vertices, features)) < density)
    return {
        "edge_index": np.concatenate([np.stack([source, target]), hubs], axis=1),
        "x": x.astype(np.float32),
        "y": y,
        "train_mask": train,
        "val_mask": val,
        "test_mask": ~train & ~val,
    }


def with_weights(graph):
    """The weights differ between the two directions, are the same for a repeated edge, and are 0 for a few."""
    source, target = graph["edge_index"]
    return {**graph, "edge_weight": ((3 * source + 7 * target) % 23 / 8).astype(np.float32)}


def with_edge_features(graph, width=3):
    """They differ between the two directions, and are the same for a repeated edge."""
    source, target = graph["edge_index"][:, :, None]
    return {**graph, "edge_attr": np.sin(source * np.arange(1, width + 1) + 2 * target).astype(np.float32)}


def with_relations(graph, relations=5):
    """A third of the edges are there under two relations, and the relation 2 has none."""
    rng = np.random.default_rng(0)
    edges = np.concatenate([graph["edge_index"], graph["edge_index"][:, ::3]], axis=1)
    edge_type = rng.choice([number for number in range(relations) if number != 2], edges.shape[1])
    triples = np.unique(np.vstack([edges, edge_type]), axis=1)
    return {**graph, "edge_index": triples[:2], "edge_type": triples[2], "node_type": np.arange(len(graph["x"])) % 3}


def link_graph(vertices=200, each=2, seed=0):
    """Distinct pairs in three splits, with `each` negatives for a training pair and one for any other."""
    rng = np.random.default_rng(seed)
    graph = random_graph(vertices, seed=seed)
    pairs = np.unique(np.sort(graph["edge_index"], axis=0), axis=1)
    pairs = rng.permutation(pairs[:, pairs[0] != pairs[1]], axis=1)
    val, test, train = np.split(pairs, [pairs.shape[1] // 8, pairs.shape[1] // 4], axis=1)
    strangers = np.argwhere(np.triu(np.ones((vertices, vertices)), 1))
    strangers = rng.permutation(strangers[~np.isin(strangers @ [vertices, 1], pairs.T @ [vertices, 1])]).T
    negatives = np.split(strangers, np.cumsum([val.shape[1], test.shape[1], each * train.shape[1]]), axis=1)
    return {
        "x": graph["x"],
        "edge_index": np.concatenate([train, train[::-1]], axis=1),
        **{f"{name}_edges": edges for name, edges in (("train", train), ("val", val), ("test", test))},
        **{f"{name}_negatives": edges for name, edges in zip(("val", "test", "train"), negatives, strict=False)},
    }


def ragged_cluster(ranks, speed=1):
    """Unequal ranks in two sites, with a slow pair: a plan for it has replicas, relays and partial sums."""
    cluster = {
        "ranks": [
            {"dense_gflops": 0.02 * (1 + rank % 3) * speed, "mbit": 1000 * min(speed, 400)} for rank in range(ranks)
        ]
    }
    if ranks > 1:
        cluster["uplinks"] = [{"ranks": list(range(1, ranks, 2)), "mbit": 0.5 * speed}]
    if ranks > 4:
        cluster["pairs"] = [{"ranks": [0, 2], "mbit": speed}]
    return cluster


@dataclass
class Run:
    folder: Path
    stdout: str
    stderr: str

    @property
    def metrics(self):
        return [json.loads(line) for line in (self.folder / "metrics.jsonl").read_text().splitlines()]

    @property
    def losses(self):
        return [line["loss"] for line in self.metrics]

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def logits(self):
        return np.load(self.folder / "logits.npy")

    @property
    def predictions(self):
        return self.table("predictions.csv")

    def table(self, name):
        with (self.folder / name).open(newline="") as file:
            return list(csv.DictReader(file))

    @property
    def weights(self):
        return self.folder / "model.safetensors"


class Background:
    def __init__(self, command, folder, name=""):
        self.paths = folder / f"{name}stdout", folder / f"{name}stderr"
        with self.paths[0].open("w") as stdout, self.paths[1].open("w") as stderr:
            self.process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)

    @property
    def stdout(self):
        return self.paths[0].read_text()

    @property
    def stderr(self):
        return self.paths[1].read_text()

    @property
    def ranks(self):
        """The process of each rank, in a job on this host."""
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return sorted(
            (int(pid) for path in tasks for pid in path.read_text().split()),
            key=lambda pid: re.findall(rb"(?:^|\0)(?:PMIX_)?RANK=(\d+)", Path(f"/proc/{pid}/environ").read_bytes()),
        )

    def wait_until(self, condition, seconds=120):
        """`condition` is a function, or text that the job prints."""
        is_met = condition if callable(condition) else lambda: condition in self.stdout + self.stderr
        deadline = time.monotonic() + seconds
        while True:
            is_running = self.process.poll() is None
            if is_met():
                return
            assert is_running and time.monotonic() < deadline, self.stdout + self.stderr
            time.sleep(0.02)

    def wait(self, seconds=120):
        self.wait_until(lambda: self.process.poll() is not None, seconds)
        return self.process.returncode


def epochs_logged(folder):
    path = folder / "metrics.jsonl"
    return path.read_text().count("\n") if path.exists() else 0


def checkpoint_epochs(folder):
    return sorted(int(path.stem.partition("-")[2]) for path in folder.glob("checkpoint-*.bin"))


@cache
def forked_graft():
    """The words that run graft through fork_server.py, which the first call starts.

    The server loads the library of the Python package in GRAFT_BUILD. If there is none that has the command line, or
    if GRAFT_FORKS is 0, they are the program itself.
    """
    build = os.environ.get("GRAFT_BUILD")
    library = build and next(Path(build).glob("python/graft/_engine.*.so"), None)
    if not library or os.environ.get("GRAFT_FORKS") == "0":
        return ["graft"]

    folder = tempfile.mkdtemp(prefix="graft-forks-")
    python, here, address = [sys.executable, "-I", "-S"], Path(__file__).parent, f"{folder}/socket"
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        server = subprocess.Popen(
            [*python, here / "fork_server.py", library, str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
        )
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.communicate)
    client = [*python, str(here / "fork_client.py"), address]
    answers = subprocess.run([*client, "--version"], capture_output=True, check=False).returncode == 0
    return client if answers else ["graft"]


def launcher(ranks):
    return ["mpirun", "--oversubscribe", "-np", str(ranks)] if ranks > 1 else []


def torchrun(ranks, *options):
    """On this host, over loopback."""
    start = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    return [*start, f"--nproc-per-node={ranks}", *options]


class Workspace:
    def __init__(self, folder, graph):
        self.folder, self.program, self.runs = folder, "graft", 0
        self.may_fork = True  # a test of the process itself, such as of its memory, sets this to False
        self.config = self.write_yaml(
            "job.yaml",
            {
                "dataset": {"path": "graph"},
                "model": {"layers": 3, "hidden": 19},
                "train": {"epochs": 10},
                "plan": {"drop_ranks": False},
            },
        )
        self.use(graph)

    def use(self, graph):
        self.graph = graph
        shutil.rmtree(self.folder / "graph", ignore_errors=True)
        (self.folder / "graph").mkdir()
        for name, array in graph.items():
            np.save(self.folder / "graph" / name, array)

    def write_yaml(self, name, content):
        (self.folder / name).write_text(yaml.safe_dump(content))
        return self.folder / name

    def write_tables(self, name, nodes, edges):
        (self.folder / name).mkdir()
        (self.folder / name / "nodes.csv").write_text(nodes)
        (self.folder / name / "edges.csv").write_text(edges)
        return self.folder / name

    def cluster(self, ranks):
        return f"cluster={self.write_yaml(f'cluster{ranks}.yaml', ragged_cluster(ranks))}"

    def command(self, *arguments, ranks=1):
        return [*launcher(ranks), self.program, *map(str, arguments)]

    def quick_command(self, *arguments, ranks=1):
        """As `command`, with ranks that are forks where they can be. `graft launch` needs its own program's path."""
        forks = self.may_fork and self.program == "graft" and "launch" not in arguments[:1]
        return [*launcher(ranks), *(forked_graft() if forks else [self.program]), *map(str, arguments)]

    def call(self, command, status=0):
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=240, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        result.stderr = re.sub(r"graft: info: .*% done, about \d+ s left\n", "", result.stderr)  # on a busy machine
        return result

    @contextmanager
    def start(self, command, name=""):
        """A job in the background, which is ended on leaving."""
        job = Background(command, self.folder, name)
        try:
            yield job
        finally:
            job.process.terminate()
            job.process.wait(30)

    def testbed(self, **cluster):
        (self.folder / "bed.json").write_text(json.dumps(cluster))
        return testbed.Testbed(self.folder / "bed.json")

    def graft(self, *arguments, ranks=1, status=0):
        return self.call(self.quick_command(*arguments, ranks=ranks), status)

    def train(self, *overrides, ranks=1, verb="train"):
        self.runs += 1
        output = self.folder / f"run{self.runs}"
        result = self.graft(verb, self.config, self.cluster(ranks), f"output={output}", *overrides, ranks=ranks)
        return Run(output, result.stdout, result.stderr)

    def predict(self, weights, *overrides, ranks=1):
        return self.train(f"model.init_from={weights}", *overrides, ranks=ranks, verb="predict")

    def error(self, *arguments, ranks=1, status=2):
        """The one message with which graft refuses."""
        return only_error(self.graft(*arguments, ranks=ranks, status=status))

    def refusal(self, *overrides, ranks=1):
        message = self.error("train", self.config, self.cluster(ranks), "output=refused", *overrides, ranks=ranks)
        assert not (self.folder / "refused" / "metrics.jsonl").exists()
        return message


def only_error(result):
    errors = [line for line in result.stderr.splitlines() if "graft: error:" in line]  # MPI may put a byte before it
    assert len(errors) == 1, result.stderr
    return errors[0]
