"""From tables with mixed columns to predictions, in CSV and in Parquet."""

import csv
import datetime
import re
import subprocess

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ROOT, Run, only_error, real_dataset

ENCODED = ["dataset.encode=auto", "model.type=gatv2", "model.layers=2"]


def customers(count):
    """The first rows are the same for any count."""
    rows = []
    for number in range(count):
        rng = np.random.default_rng(number)
        pay = float(np.round(rng.lognormal(10, 1.5), 2))
        rows.append(
            {
                "id": f"c{number}",
                "label": "stays" if pay > 2e4 else "leaves",
                "pay": pay,
                "age": None if number % 9 == 0 else int(rng.integers(18, 80)),
                "region": ["NA", "EU", "a, b"][number % 3] if number < 200 else "new",
                "is_member": bool(rng.integers(2)),
                "since": datetime.date(2010, 1, 1) + datetime.timedelta(int(rng.integers(4000))),
                "tags": [str(tag) for tag in rng.choice(["x", "y", "z"], rng.integers(1, 3), replace=False)],
                "place": np.round(rng.normal(size=3), 3).tolist(),
                "note": " ".join(f"word{word}" for word in rng.integers(300, size=5)),
            }
        )
    return rows


def contacts(count):
    """Those beyond the first 200 customers stay among themselves."""
    pairs = [(a, b) for a in range(count) for b in (a + 1, a + 7) if b < count and (a < 200) == (b < 200)]
    return [
        {"source": f"c{a}", "target": f"c{b}", "by": ["mail", "phone"][a % 2], "calls": a * b % 11} for a, b in pairs
    ]


def write_csv(path, rows):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def write_parquet(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=37, **options)


@pytest.fixture
def tables(space):
    write_csv(space.folder / "csv" / "nodes.csv", customers(200))
    write_csv(space.folder / "csv" / "edges.csv", contacts(200))
    return space.train("dataset.path=csv", *ENCODED)


def test_next_months_graph_keeps_the_scores_of_unchanged_vertices(space, tables):
    np.testing.assert_allclose(space.train("dataset.path=csv", *ENCODED, ranks=3).losses, tables.losses, rtol=1e-3)
    before = space.predict(tables.weights, "dataset.path=csv", "model.layers=2")

    for name, rows in {"nodes": customers(260), "edges": contacts(260)}.items():
        write_csv(space.folder / "later" / f"{name}.csv", [dict(reversed(row.items())) for row in reversed(rows)])
    weights = f"model.init_from={tables.weights}"
    space.graft("import", "later", weights, "--out", "imported")
    for data, ranks in [("later", 2), ("imported", 1)]:
        space.graft("predict", data, weights, f"output={data}-scores", ranks=ranks)
        later = Run(space.folder / f"{data}-scores", "", "")
        np.testing.assert_allclose(later.logits[::-1][:200], before.logits, atol=1e-5)
        assert [row["split"] for row in later.predictions[::-1][:200]] == [row["split"] for row in before.predictions]


def test_info_and_the_report_show_what_each_column_became(space, tables):
    text = space.graft("info", "csv", "dataset.encode=auto").stdout
    assert dict(re.findall(r"^ +'(\w+)' +(\w+),", text, re.MULTILINE)) == {
        "pay": "log",
        "age": "standard",
        "region": "category",
        "is_member": "number",
        "since": "date",
        "tags": "categories",
        "place": "vector",
        "note": "text",
        "by": "category",
        "calls": "standard",
    }
    assert "hashed words" in (tables.folder / "report.html").read_text()


def test_parquet_gives_the_run_of_csv_as_files_and_as_parts(space, tables):
    nodes, edges = customers(200), contacts(200)
    write_parquet(space.folder / "files" / "nodes.parquet", nodes, compression="zstd")
    write_parquet(space.folder / "files" / "edges.parquet", edges, use_dictionary=False)
    for part in range(12):
        write_parquet(space.folder / "parts" / "nodes" / f"part-{part}.parquet", nodes[17 * part : 17 * (part + 1)])
    (space.folder / "parts" / "nodes" / "_SUCCESS").touch()
    pq.write_to_dataset(pa.Table.from_pylist(edges), space.folder / "parts" / "edges.parquet", ["by"])
    features = [{name: value for name, value in row.items() if name != "label"} for row in reversed(nodes)]
    write_parquet(space.folder / "apart" / "features.parquet", features)
    write_parquet(space.folder / "apart" / "nodes.parquet", [{"id": row["id"], "label": row["label"]} for row in nodes])
    write_parquet(space.folder / "apart" / "edges.parquet", edges)

    assert space.train("dataset.path=files", *ENCODED).losses == tables.losses
    np.testing.assert_allclose(space.train("dataset.path=apart", *ENCODED, ranks=2).losses, tables.losses, rtol=1e-3)
    # A column that names the folders comes last.
    np.testing.assert_allclose(
        space.predict(tables.weights, "dataset.path=parts", "model.layers=2").logits,
        space.predict(tables.weights, "dataset.path=csv", "model.layers=2").logits,
        atol=1e-6,
    )


def test_parquet_predictions_and_embeddings_have_the_users_ids(space, tables):
    keys = ["dataset.path=csv", "model.layers=2", "predict.embeddings=1"]
    run = space.predict(tables.weights, *keys, "predict.format=parquet", ranks=2)
    rows = pq.read_table(run.folder / "predictions.parquet").to_pylist()
    for row, expected in zip(rows, space.predict(tables.weights, *keys).predictions, strict=True):
        assert list(row) == list(expected)
        assert [row[name] for name in ("id", "label", "split")] == [expected[name] for name in ("id", "label", "split")]
        assert row["probability_stays"] == pytest.approx(float(expected["probability_stays"]), abs=1e-5)
    embeddings = pq.read_table(run.folder / "embeddings-1.parquet").to_pydict()
    assert embeddings["id"] == [row["id"] for row in customers(200)]
    np.testing.assert_array_equal(embeddings["embedding"], np.load(run.folder / "embeddings-1.npy"))


@pytest.mark.parametrize("ids", [pd.Index(range(100, 700, 10), name="who"), pd.RangeIndex(100, 700, 10), range(60)])
def test_a_dataframe_reads_the_same_from_parquet_as_from_csv(space, ids):
    nodes = pd.DataFrame({"label": list("ab" * 30), "wait": np.arange(60) % 7 * 1.5}, index=ids)
    # A gap makes pandas store the ends as floats.
    edges = pd.DataFrame({"source": nodes.index * 1.0, "target": [*nodes.index[1:], None]})
    for form in ("csv", "s", "ms", "ns"):
        (folder := space.folder / form).mkdir()
        if form == "csv":
            nodes.rename_axis("id").to_csv(folder / "nodes.csv")
            edges.to_csv(folder / "edges.csv", index=False)
        else:
            waits = pd.to_timedelta(2 * nodes.wait, "s").astype(f"timedelta64[{form}]")
            nodes.assign(wait=waits).to_parquet(folder / "nodes.parquet")
            edges.to_parquet(folder / "edges.parquet")
        space.graft("import", form, "--out", f"{form}-npy", "dataset.encode.wait=number")
    for form in ("s", "ms", "ns"):
        read = {path.stem: np.load(path) for path in (space.folder / f"{form}-npy").iterdir()}
        assert np.array_equal(read["x"][:, 0], 2 * nodes.wait)
        for name in ("edge_index", "y", "train_mask"):
            assert np.array_equal(read[name], np.load(space.folder / "csv-npy" / f"{name}.npy"))


def test_a_table_in_two_forms_is_refused(space):
    space.write_tables("both", "id,label\n0,a\n1,b\n", "source,target\n0,1\n")
    write_parquet(space.folder / "both" / "edges.parquet", [{"source": 1, "target": 0}])
    assert "dataset.edges" in space.error("info", "both")


def test_bad_parquet_is_refused_by_file_row_and_column(space):
    nodes = [{"id": a, "label": a % 2, "f": [a, 1.5], "nested": {"a": 1}} for a in range(50)]
    path = space.folder / "bad" / "nodes.parquet"
    write_parquet(space.folder / "bad" / "edges.parquet", [{"source": 0, "target": 1}])
    write_parquet(path, nodes)
    assert re.search("'nested'. has the type struct.*ignore=nested", space.refusal("dataset.path=bad", ranks=2))
    keys = ["dataset.path=bad", "dataset.columns.ignore=nested"]
    assert re.search(r"Features +2\b", space.graft("info", space.config, *keys).stdout)

    nodes[40]["f"] = [1.0]
    write_parquet(path, nodes)
    assert "nodes.parquet:41" in space.refusal(*keys, "dataset.encode=auto")
    whole = path.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], b"id,label\n0,1\n"):
        path.write_bytes(damaged)
        assert "nodes.parquet" in space.refusal(*keys)


def test_every_public_parquet_sample_reads_as_arrow_reads_it_or_is_refused_by_column_and_type(space):
    (space.folder / "edges.csv").write_text("source,target\n0,0\n")
    refused = {}
    for path in sorted(real_dataset("format-parquet").glob("*.parquet")):
        table = pq.read_table(path, coerce_int96_timestamp_unit="us")
        numeric = [field.name for field in table.schema if re.match("u?int|float|half|double|dec", str(field.type))]
        kinds = dict.fromkeys(numeric, "number")
        keys = [
            f"dataset.nodes={path}",
            "dataset.columns.id=none",
            "dataset.text.dates=month_first",
            f"dataset.encode={kinds}",
        ]
        command = space.quick_command("import", "edges.csv", *keys, "--out", path.stem)
        result = subprocess.run(command, cwd=space.folder, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            refused[path.stem] = only_error(result)
            continue
        assert re.search(rf"Vertices +{table.num_rows}\b", space.graft("info", path.stem).stdout)
        for name in numeric:
            x, names = (np.load(space.folder / path.stem / file) for file in ("x.npy", "feature_names.npy"))
            expected = np.array(table[name].to_pylist(), float)
            known = np.isfinite(expected)
            np.testing.assert_allclose(x[known, list(names).index(name.encode())], expected[known], rtol=1e-6)
    # One has a date far beyond the calendar.
    assert all(re.search(r"column .*'\)? has (the type|'.*expected a date)", message) for message in refused.values())
    assert len(refused) < 6


def test_the_example_finds_its_positives(space):
    job = ROOT / "examples" / "baseball.yaml"
    assert len(job.read_text().splitlines()) < 30
    space.graft("train", job, "output=run")
    space.graft("predict", "run")
    rows = [row for row in Run(space.folder / "run", "", "").predictions if row["split"] == "test"]
    rows.sort(key=lambda row: -float(row["probability_yes"]))
    usual, top = (np.mean([row["label"] == "yes" for row in some]) for some in (rows, rows[:20]))
    assert top > 2 * usual


@pytest.mark.parametrize(
    ("name", "features"),
    [
        ("list-in-cell-dgl", 3),
        ("list-in-cell-tabs", 3),
        ("long-features", 4),
        ("mixed-columns", 4),
        ("no-features", 16),
    ],
)
def test_small_inputs_that_once_failed(space, name, features):
    folder = ROOT / "tests" / "faults" / name
    run = space.train(f"dataset.path={folder}", "model.dropout=0")
    assert run.losses[-1] < run.losses[0]
    assert f" edges, {features} features," in run.stdout
