"""Typed graphs: published results, and a step beside DGL and PyG. clusters.py has the unequal clusters."""

import sys

import numpy as np
from common import (
    DATASETS,
    DGL_PYTHON,
    HERE,
    WORK,
    Record,
    graph,
    job,
    json_of,
    last_run,
    output_of,
    print_table,
    run_parts,
)


def example(name: str, dataset: str, *keys: str) -> Record:
    config = HERE.parent / "examples" / f"{name}.yaml"
    output_of(
        [
            "graft",
            "train",
            config,
            f"dataset.path={DATASETS / dataset}",
            f"output={WORK / 'run'}",
            "overwrite=true",
            *keys,
        ]
    )
    return last_run()


def published() -> None:
    """The configurations in examples."""
    accuracies = [100 * example("aifb", "aifb", f"train.seed={seed}")["test_accuracy"] for seed in range(10)]
    rows = [
        ["aifb, accuracy over ten seeds", f"{np.mean(accuracies):.1f} +- {np.std(accuracies):.1f}"],
        ["codex-s, filtered MRR", example("codex", "codex-s")["test_mrr"]],
        ["baseball, accuracy", example("lahman", "baseball")["test_accuracy"]],
    ]
    print_table(["on the test split", "Graft"], rows)


def step() -> None:
    """R-GCN with two layers of the width 64, in one process."""
    rows = []
    for name in ("mag", "relations"):
        peers = [
            json_of([python, HERE / "peer_relations.py", peer, graph(name)])
            for python, peer in ((DGL_PYTHON, "dgl"), (sys.executable, "pyg"))
        ]
        output_of(["graft", "train", *job(name, "rgcn", "model.layers=2", "model.hidden=64")])
        seconds, mib = last_run()["epoch_seconds"], round(last_run()["ranks"][0]["peak_mib"])
        times, peaks = ([peer[key] for peer in peers] for key in ("seconds", "peak_mib"))
        rows.append([name, *times, seconds, min(times) / seconds, *peaks, mib, mib / min(peaks)])
    print_table(
        ["graph", "DGL, s", "PyG, s", "Graft, s", "speed-up", "DGL, MiB", "PyG, MiB", "Graft, MiB", "of the lesser"],
        rows,
    )


if __name__ == "__main__":
    run_parts(__doc__, [published, step])
