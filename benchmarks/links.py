"""Predict links: published results, and speed and memory beside PyG. clusters.py has the unequal clusters."""

import csv
import sys
from pathlib import Path

import numpy as np
from common import DATASETS, HERE, WORK, cost_of, graph, job, json_of, last_run, measured, output_of, run_parts
from results import Comparison, Cost, Table, beside_peers, beside_published, percentages

EXAMPLES = HERE.parent / "examples"
OUTPUT = [f"output={WORK / 'run'}", "overwrite=true"]


def autoencoder() -> Table:
    """Kipf and Welling's GAE, over ten seeds with a split each."""
    rows = []
    for name, (auc, precision) in {"cora": (91.0, 92.0), "citeseer": (89.5, 89.9)}.items():
        runs = []
        for seed in range(10):
            keys = [
                f"dataset.path={DATASETS / 'planetoid' / name}.npz",
                f"train.seed={seed}",
                f"dataset.split.seed={seed}",
            ]
            output_of(["graft", "train", EXAMPLES / "cora_links.yaml", *keys, *OUTPUT])
            runs.append(last_run())
        for metric, key, published in (("ROC-AUC", "test_roc_auc", auc), ("AP", "test_average_precision", precision)):
            rows.append([name.title(), "GAE", metric, published, percentages([run[key] for run in runs])])
    return beside_published(rows)


def lightgcn() -> Table:
    """LightGCN on lastfm, at the epoch with the best validation."""
    output_of(["graft", "train", EXAMPLES / "lastfm.yaml", f"dataset.path={DATASETS / 'lastfm'}", *OUTPUT])
    run, names = last_run(), ["test_ndcg@20", "test_recall@10"]
    rows = [
        ["published", 0.2427, 0.1741],
        ["Graft", *map(run.get, names)],
        ["popular", *map(run["popularity"].get, names)],
    ]
    return Table(
        ["", "NDCG@20", "Recall@10"], [[name, *(f"{value:.4f}" for value in values)] for name, *values in rows]
    )


def compare(name: str) -> Comparison:
    peer = Cost(**json_of([sys.executable, HERE / "peer_links.py", "step", graph(name)]))
    keys = ["dataset.task=link", "model.outputs=64", "dataset.split.train=1", "dataset.split.val=0"]
    output_of(["graft", "train", *job(name, "gcn", *keys)])
    return Comparison(name, "gcn", {"PyG": peer}, cost_of(last_run()))


def step() -> Table:
    """One update on all edges, in one process."""
    return beside_peers([compare(name) for name in ("github", "citation")])


def two_sides(users: int, items: int, each: int) -> Path:
    """A graph without features, which is written on first use."""
    folder = WORK / "graphs" / f"sides-{users}-{items}"
    if not (folder / "edge_index.npy").exists():
        folder.mkdir(parents=True, exist_ok=True)
        sources = np.arange(users).repeat(each)
        near = sources * items // users + np.random.default_rng(0).integers(-500, 500, size=len(sources))
        np.save(folder / "edge_index", np.stack([sources, users + near % items]))
    return folder


def lightgcn_on(folder: Path) -> list[str | Path]:
    keys = [
        "dataset.task=link",
        "dataset.undirected=true",
        "model.type=lightgcn",
        "model.embedding=64",
        "model.layers=2",
    ]
    return [folder, *keys, "train.epochs=3", "train.eval_every=0", *OUTPUT]


def top_k() -> Table:
    """The best 20 of 40,000 items for 30,000 users: what predict.top_k adds to graft predict."""
    output_of(["graft", "train", *lightgcn_on(two_sides(30_000, 40_000, 20))])
    predict: list[str | Path] = ["graft", "predict", WORK / "run", f"output={WORK / 'top'}", "overwrite=true"]
    before, after = (
        min(measured(predict) for _ in range(3)),
        min(measured([*predict, "predict.top_k=20"]) for _ in range(3)),
    )
    assert len(list(csv.DictReader((WORK / "top" / "recommendations.csv").read_text().splitlines()))) == 600_000
    peer = min(
        json_of([sys.executable, HERE / "peer_links.py", "top", WORK / "top" / "logits.npy", "30000"])["seconds"]
        for _ in range(3)
    )
    seconds = after[0] - before[0]
    return Table(
        ["mm and topk, s", "Graft, s", "speed-up", "MiB more"],
        [[peer, seconds, peer / seconds, round(after[1] - before[1])]],
    )


def learned_rows() -> Table:
    """The peak memory with learned rows for 2 million vertices."""
    arguments, peaks = lightgcn_on(two_sides(1_000_000, 1_000_000, 5)), []
    for ranks in ("1", "4"):
        output_of(
            [
                "mpirun",
                "--oversubscribe",
                "-np",
                ranks,
                "graft",
                "train",
                *arguments,
                "plan.drop_ranks=false",
                "plan.mapping=equal",
            ]
        )
        peaks.append([round(rank["peak_mib"]) for rank in last_run()["ranks"]])
    return Table(
        ["one rank, MiB", "four, MiB", "the largest, of one"], [[peaks[0][0], peaks[1], max(peaks[1]) / peaks[0][0]]]
    )


if __name__ == "__main__":
    run_parts(__doc__, [autoencoder, lightgcn, step, top_k, learned_rows])
