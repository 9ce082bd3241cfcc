"""Predict links: published results, and speed and memory beside PyG. clusters.py has the unequal clusters."""

import csv
import sys
from pathlib import Path

import numpy as np
from common import DATASETS, HERE, WORK, graph, job, json_of, last_run, measured, output_of, print_table, run_parts

EXAMPLES = HERE.parent / "examples"
OUTPUT = [f"output={WORK / 'run'}", "overwrite=true"]


def autoencoder() -> None:
    """Kipf and Welling's GAE, over ten seeds with a split each."""
    rows = []
    for name, published in (("cora", 91.0), ("citeseer", 89.5)):
        results = []
        for seed in range(10):
            keys = [
                f"dataset.path={DATASETS / 'planetoid' / name}.npz",
                f"train.seed={seed}",
                f"dataset.split.seed={seed}",
            ]
            output_of(["graft", "train", EXAMPLES / "cora_links.yaml", *keys, *OUTPUT])
            results.append([100 * last_run()[f"test_{metric}"] for metric in ("roc_auc", "average_precision")])
        rows.append([name, published, *np.mean(results, axis=0), np.std(results, axis=0)[0]])
    print_table(["graph", "published AUC", "AUC", "average precision", "deviation of the AUC"], rows)


def lightgcn() -> None:
    """LightGCN on lastfm, at the epoch with the best validation."""
    output_of(["graft", "train", EXAMPLES / "lastfm.yaml", f"dataset.path={DATASETS / 'lastfm'}", *OUTPUT])
    run, names = last_run(), ["test_ndcg@20", "test_recall@10"]
    rows = [
        ["published", 0.2427, 0.1741],
        ["Graft", *map(run.get, names)],
        ["popular", *map(run["popularity"].get, names)],
    ]
    print_table(["", "NDCG@20", "Recall@10"], [[name, *(f"{value:.4f}" for value in values)] for name, *values in rows])


def step() -> None:
    """One update on all edges, in one process."""
    rows = []
    for name in ("github", "citation"):
        peer = json_of([sys.executable, HERE / "peer_links.py", "step", graph(name)])
        keys = ["dataset.task=link", "model.outputs=64", "dataset.split.train=1", "dataset.split.val=0"]
        output_of(["graft", "train", *job(name, "gcn", *keys)])
        seconds, mib = last_run()["epoch_seconds"], last_run()["ranks"][0]["peak_mib"]
        rows.append(
            [
                name,
                peer["seconds"],
                seconds,
                peer["seconds"] / seconds,
                peer["peak_mib"],
                round(mib),
                mib / peer["peak_mib"],
            ]
        )
    print_table(["graph", "PyG, s", "Graft, s", "speed-up", "PyG, MiB", "Graft, MiB", "of PyG's"], rows)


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


def top_k() -> None:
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
    print_table(
        ["mm and topk, s", "Graft, s", "speed-up", "MiB more"],
        [[peer, seconds, peer / seconds, str(round(after[1] - before[1]))]],
    )


def learned_rows() -> None:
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
    print_table(
        ["one rank, MiB", "four, MiB", "the largest, of one"], [[peaks[0][0], peaks[1], max(peaks[1]) / peaks[0][0]]]
    )


if __name__ == "__main__":
    run_parts(__doc__, [autoencoder, lightgcn, step, top_k, learned_rows])
