"""Labels in time and on edges: accuracy beside published results, and an epoch beside PyG's and DGL's samplers."""

import shutil
import statistics
import sys
from pathlib import Path

import pandas as pd
from common import (
    DATASETS,
    DGL_PYTHON,
    HERE,
    PYG_PYTHON,
    WORK,
    Record,
    cost_of,
    json_of,
    last_run,
    output_of,
    run_parts,
)
from results import Comparison, Cost, Table, beside_peers

EXAMPLES = HERE.parent / "examples"
SEEDS = range(5)
POSITION = ["dataset.labels.file=task-driver-position.csv", "dataset.task=regression", "train.metrics=mae"]
AS_THE_PEERS = ["model.hidden=128", "train.batch_size=512", "train.fanout=[128,128]", "train.eval_every=0"]


def train(*arguments: str | Path) -> Record:
    output_of(["graft", "train", *arguments, f"output={WORK / 'run'}", "overwrite=true"])
    return last_run()


def f1(folder: Path = DATASETS / "f1") -> list[str | Path]:
    return [EXAMPLES / "f1.yaml", f"dataset.path={folder}"]


def f1_until(day: str) -> Path:
    """The tables without the later races, and without all rows that name one. The labels stay."""
    tables = {
        path.name: pd.read_csv(path, dtype=str, keep_default_na=False) for path in (DATASETS / "f1").glob("*.csv")
    }
    races, folder = tables["races.csv"], WORK / f"f1-{day}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        kept = table[table.raceId.isin(races.raceId[races.date <= day])] if "raceId" in table else table
        kept.to_csv(folder / name, index=False)
    return folder


def shop(orders: int) -> list[str | Path]:
    folder = WORK / "shops" / str(orders)
    if not (folder / "ratings.csv").exists():
        output_of([sys.executable, EXAMPLES / "make_shop.py", folder, f"--orders={orders}"])
    return [EXAMPLES / "churn.yaml", f"dataset.path={folder}"]


def accuracy() -> Table:
    """Test figures over five seeds."""
    cut: list[str | Path] = [*f1(f1_until("2010-01-01")), "train.epochs=10"]
    douban: list[str | Path] = [DATASETS / "douban", "dataset.task=regression", "dataset.columns.label=rating"]
    cases: list[tuple[str, list[str | Path], str, str]] = [
        ("driver-top3, cut at 2010", cut, "roc_auc", "above 0.755"),
        ("driver-top3", f1(), "roc_auc", "0.90"),
        ("driver-position, cut at 2010", [*cut, *POSITION], "mae", "under 4.02"),
        ("driver-position", [*f1(), *POSITION], "mae", "under 4.02"),
        ("Douban", douban, "rmse", "0.74"),
        ("Bitcoin Alpha", [DATASETS / "bitcoin-alpha", "dataset.columns.label=3"], "roc_auc", "0.89"),
    ]
    rows = []
    for name, arguments, metric, goal in cases:
        runs = [train(*arguments, f"train.seed={seed}") for seed in SEEDS]
        figures = [run[f"test_{metric}"] for run in runs]
        spread = f"{statistics.fmean(figures):.3f} ± {statistics.pstdev(figures):.3f}"
        rows.append([name, f"`{metric}`", goal, runs[0]["without_graph"][f"test_{metric}"], spread])
    return Table(["Task", "Metric", "Goal", "Without the graph", "Graft"], rows)


def compare(name: str, arguments: list[str | Path], epochs: int) -> Comparison:
    arrays = WORK / "imported"
    shutil.rmtree(arrays, ignore_errors=True)
    output_of(["graft", "import", *arguments, "--out", arrays])
    peers = {
        peer: Cost(**json_of([python, HERE / "peer_dated.py", peer.lower(), arrays]))
        for python, peer in ((DGL_PYTHON, "DGL"), (PYG_PYTHON, "PyG"))
    }
    return Comparison(name, "r-gcn", peers, cost_of(train(arrays, *AS_THE_PEERS, f"train.epochs={epochs}")))


def epochs() -> Table:
    """R-GCN with two layers of the width 128, on batches of 512 labels with at most 128 neighbours."""
    shops = [compare(f"shop, {orders:,} orders", shop(orders), 3) for orders in (1_000_000, 10_000_000)]
    return beside_peers([compare("driver-top3", f1(), 20), *shops])


if __name__ == "__main__":
    run_parts(__doc__, [accuracy, epochs])
