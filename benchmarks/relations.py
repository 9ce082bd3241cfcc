"""Typed graphs: published results, and a step beside DGL and PyG. clusters.py has the unequal clusters."""

import sys

from common import (
    DATASETS,
    DGL_PYTHON,
    HERE,
    WORK,
    Record,
    cost_of,
    graph,
    job,
    json_of,
    last_run,
    output_of,
    run_parts,
)
from results import Comparison, Cost, Table, beside_peers, beside_published, percentages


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


def aifb() -> list[object]:
    """A row beside Schlichtkrull et al. (2018), over ten seeds."""
    accuracies = [example("aifb", "aifb", f"train.seed={seed}")["test_accuracy"] for seed in range(10)]
    return ["AIFB", "R-GCN", "accuracy", 95.8, percentages(accuracies)]


def published() -> Table:
    """The configurations in examples, on their test splits."""
    codex = "0.354 for TransE, 0.465 for ComplEx"  # Safavi and Koutra (2020)
    return beside_published(
        [
            aifb(),
            ["CoDEx-S", "R-GCN", "filtered MRR", codex, example("codex", "codex-s")["test_mrr"]],
            ["Lahman", "R-GCN", "accuracy", None, 100 * example("lahman", "baseball")["test_accuracy"]],
        ]
    )


def compare(name: str) -> Comparison:
    peers = {
        peer: Cost(**json_of([python, HERE / "peer_relations.py", peer.lower(), graph(name)]))
        for python, peer in ((DGL_PYTHON, "DGL"), (sys.executable, "PyG"))
    }
    output_of(["graft", "train", *job(name, "rgcn", "model.layers=2", "model.hidden=64")])
    return Comparison(name, "r-gcn", peers, cost_of(last_run()))


def step() -> Table:
    """R-GCN with two layers of the width 64, in one process."""
    return beside_peers([compare(name) for name in ("mag", "relations")])


if __name__ == "__main__":
    run_parts(__doc__, [published, step])
