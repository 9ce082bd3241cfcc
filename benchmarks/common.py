"""What the benchmarks share: graphs, peers, and running Graft."""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import typed_graphs
from results import Cost, Table, show

HERE = Path(__file__).resolve().parent
WORK = HERE.parent / "runs" / "benchmarks"
DGL_PYTHON = HERE.parent / ".env" / "dgl" / "bin" / "python"
PYG_PYTHON = HERE.parent / ".env" / "pyg" / "bin" / "python"  # with pyg-lib
MODULE_PROGRAM: list[str | Path] = [sys.executable, HERE / "run_module.py"]  # in place of graft, for PyG's models
DATASETS = Path(os.environ.get("GRAFT_DATASETS", HERE.parent.parent / "shared" / "datasets"))
EDGE_LISTS = {
    "github": "musae-github/musae_git_edges.csv",
    "facebook": "musae-facebook/facebook_edges.csv",
    "real-facebook": "musae-facebook",
    "cnr-2000": "cnr-2000/cnr-2000.edges.txt.gz",
}
CORES = len(os.sched_getaffinity(0))
Record = dict[str, Any]

os.environ["DGLBACKEND"] = "pytorch"


def output_of(command: Sequence[str | Path]) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def measured(command: Sequence[str | Path]) -> tuple[float, float]:
    """The seconds and the peak MiB of one process."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(map(str, command))} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def run_parts(description: str | None, parts: Sequence[Callable[[], Table]]) -> None:
    """Runs those parts of a benchmark that the command line names, or all."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--parts", nargs="+", default=list(by_name), choices=list(by_name))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that a testbed is removed
    WORK.mkdir(parents=True, exist_ok=True)
    for name in parser.parse_args().parts:
        print(f"\n{by_name[name].__doc__}", flush=True)
        show(by_name[name]())


def json_of(command: Sequence[str | Path]) -> Record:
    return dict(json.loads(output_of(command).splitlines()[-1]))


def graph(name: str) -> Path:
    """The folder of a benchmark graph, which is written on first use."""
    folder = WORK / "graphs" / name
    if (folder / "test_mask.npy").exists():
        return folder
    if name == "generated":
        output_of(["graft", "generate", "--out", folder, "--vertices", "10000"])
    elif name in typed_graphs.NAMES:
        typed_graphs.write(name, folder)
    elif name in EDGE_LISTS and not (DATASETS / EDGE_LISTS[name]).exists():
        sys.exit(f"{name} needs {EDGE_LISTS[name]} in the folder that GRAFT_DATASETS names")
    else:
        source = DATASETS / EDGE_LISTS[name] if name in EDGE_LISTS else name
        output_of([sys.executable, HERE / "make_graph.py", source, folder])
    return folder


def job(graph_name: str, model: str, *overrides: str) -> list[str | Path]:
    """The arguments of a graft command for the benchmarks' model."""
    return [HERE / "job.yaml", f"dataset.path={graph(graph_name)}", f"model.type={model}", *overrides]


def last_run() -> Record:
    """The summary of the latest run of job.yaml, with the lines of its metrics."""
    lines = (WORK / "run" / "metrics.jsonl").read_text().splitlines()
    return {**json.loads((WORK / "run" / "summary.json").read_text()), "metrics": [json.loads(line) for line in lines]}


def cost_of(run: Record) -> Cost:
    """What a run of Graft in one process took."""
    return Cost(run["epoch_seconds"], run["ranks"][0]["peak_mib"])
