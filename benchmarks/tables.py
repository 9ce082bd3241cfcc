"""Import a table of mixed columns beside pandas and scikit-learn, and train the shipped configurations."""

import csv
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATASETS, HERE, WORK, measured, output_of, run_parts
from results import Table, beside_published


def mixed_rows(first: int, count: int) -> pd.DataFrame:
    """An id, a label, and twenty columns whose names say what they hold."""
    rng = np.random.default_rng(first)
    columns = {
        "id": [f"u{number}" for number in range(first, first + count)],
        "label": rng.choice(["no", "yes"], count),
    }
    for number in range(6):
        columns[f"number{number}"] = np.where(rng.random(count) < 0.1, np.nan, rng.normal(50, 9, count).round(2))
    for number in range(4):
        columns[f"amount{number}"] = rng.lognormal(8, 2, count).round(2)
    for number, kinds in enumerate([3, 5, 12, 30, 200, 1000]):
        columns[f"category{number}"] = np.array([f"kind{kind}" for kind in range(kinds)])[rng.zipf(1.3, count) % kinds]
    for number in range(2):
        columns[f"flag{number}"] = rng.random(count) < 0.3
        columns[f"date{number}"] = np.datetime64("2005-01-01") + rng.integers(7000, size=count)
    return pd.DataFrame(columns)


def mixed_table(rows: int) -> Path:
    """It is written on first use."""
    folder = WORK / "tables" / str(rows)
    if not (folder / "edges.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "nodes.csv").open("w") as file:
            for first in range(0, rows, 250_000):
                mixed_rows(first, 250_000).to_csv(file, header=first == 0, index=False)
        (folder / "edges.csv").write_text("source,target\nu0,u1\nu1,u0\n")
    return folder


def importing(sizes: Sequence[int] = (1_000_000, 10_000_000)) -> Table:
    """graft import with dataset.encode=auto, beside pandas with scikit-learn's ColumnTransformer."""
    rows = []
    for size in sizes:
        table, out = mixed_table(size), WORK / "tables" / "out"
        shutil.rmtree(out, ignore_errors=True)
        seconds, mib = measured(["graft", "import", table, "dataset.encode=auto", "--out", out])
        shutil.rmtree(out)
        peer_seconds, peer_mib = measured([sys.executable, HERE / "peer_tables.py", table / "nodes.csv", out])
        shutil.rmtree(out)
        rows.append([size, peer_seconds, seconds, peer_seconds / seconds, round(peer_mib), round(mib)])
    return Table(["Rows", "pandas, s", "Graft, s", "Speed-up", "pandas, MiB", "Graft, MiB"], rows)


def published() -> Table:
    """The test ROC-AUC of the configurations in examples, over all ten splits."""
    rows = []
    for name, theirs in (("tolokers", "83.6 (Platonov et al. 2023)"), ("minesweeper", "97.86 (Luo et al. 2024)")):
        job, data = HERE.parent / "examples" / f"{name}.yaml", DATASETS / "heterophilous" / f"{name}.npz"
        output_of(["graft", "sweep", job, f"dataset.path={data}", f"output={WORK / name}", "overwrite=true"])
        (best,) = csv.DictReader((WORK / name / "sweep.csv").read_text().splitlines())
        mean, deviation = (100 * float(best[f"test_roc_auc_{figure}"]) for figure in ("mean", "std"))
        rows.append([name, "GCN", "ROC-AUC", theirs, f"{mean:.2f} ± {deviation:.2f}"])
    return beside_published(rows)


if __name__ == "__main__":
    run_parts(__doc__, [importing, published])
