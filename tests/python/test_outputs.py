"""From tables to predictions under the user's names; embeddings, the report, the trace and the parts."""

import csv
import gzip
import json
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
from reference import pyg_model, tensors
from safetensors.torch import load_file, save_file
from support import ROOT

CLASSES = ["=1+1", "<script>a</script>", 'b, "c"', "d\ne", "é"]


def write_tables(folder, graph, ids, order, labels=True):
    """`order` is that of the feature columns."""
    folder.mkdir()
    with (folder / "nodes.csv").open("w", newline="") as file:
        rows = [
            [name, *row[order], *[CLASSES[y]] * labels]
            for name, row, y in zip(ids, graph["x"], graph["y"], strict=True)
        ]
        csv.writer(file).writerows([["id", *(f"f{i}" for i in order), *["label"] * labels], *rows])
    with gzip.open(folder / "edges.csv.gz", "wt", newline="") as file:
        csv.writer(file).writerows([["source", "target"], *([ids[s], ids[t]] for s, t in graph["edge_index"].T)])
    return f"dataset.path={folder}"


def test_predictions_come_under_the_users_ids_and_class_names_also_on_a_new_graph(space):
    ids = [f"{i:03}" for i in range(298)] + ["7", "@a,b"]
    tables = write_tables(space.folder / "old", space.graph, ids, list(range(13)))
    run = space.train(tables, ranks=3)
    np.testing.assert_allclose(run.losses, space.train(tables).losses, rtol=1e-4)
    known = space.predict(run.weights, tables)
    names = ["'" + name if name[0] == "=" else name for name in sorted(CLASSES)]
    assert [row["id"] for row in known.predictions] == [*ids[:-1], "'@a,b"]
    assert [row["prediction"] for row in known.predictions] == [names[best] for best in known.logits.argmax(1)]

    # The same graph under other ids, with its columns reversed and without labels.
    fresh = write_tables(
        space.folder / "new", space.graph, [f"n{i}" for i in range(300)], list(range(13))[::-1], labels=False
    )
    new = space.predict(run.weights, fresh, ranks=4)
    np.testing.assert_allclose(new.logits, known.logits, atol=1e-5)
    assert [(row["id"], row["prediction"]) for row in new.predictions] == [
        (f"n{i}", row["prediction"]) for i, row in enumerate(known.predictions)
    ]


def test_weights_from_pyg_predict_on_a_graph_without_labels(space):
    data = tensors(space.graph)
    model = pyg_model("sage", data, outputs=7)
    save_file(model.state_dict(), space.folder / "weights")
    (space.folder / "graph" / "y.npy").unlink()
    run = space.predict("weights", "model.type=sage", "predict.embeddings=[1, 2]", ranks=3)
    h = data["x"]
    for layer in (1, 2):
        h = model.convs[layer - 1](h, data["edge_index"]).relu()
        np.testing.assert_allclose(np.load(run.folder / f"embeddings-{layer}.npy"), h.detach(), atol=1e-5)
    np.testing.assert_allclose(run.logits, model(data["x"], data["edge_index"]).detach(), atol=1e-5)
    assert "this model offers '1', '2', '3'" in space.error(
        "predict", space.config, "model.type=sage", "model.init_from=weights", "predict.embeddings=4", ranks=2
    )
    space.predict("weights", "model.type=sage", f"output={run.folder}", "overwrite=true")
    assert not list(run.folder.glob("embeddings*"))


@pytest.mark.parametrize(
    "model", [[], ["model.type=gat", "model.heads=2", "model.norm=batch", "dataset.normalize_features=true"]]
)
def test_the_csv_example_and_its_weights_in_pyg(space, model):
    example = ROOT / "examples" / "csv.yaml"
    space.graft("import", example, "--out", "shops")
    space.graft("train", example, *model)
    space.graft("predict", example, *model, "model.init_from=runs/csv/best.safetensors", space.cluster(2), ranks=2)
    assert "agree" in space.call([sys.executable, ROOT / "examples" / "load_in_pyg.py", "runs/csv", "shops"]).stdout
    assert json.loads((space.folder / "runs" / "csv" / "summary.json").read_text())["test_accuracy"] > 0.7
    assert load_file(space.folder / "runs" / "csv" / "best.safetensors")["convs.0.bias"].dtype == torch.float32


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= dict(attrs).keys()

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_keeps_names_text_and_names_the_bottleneck(space):
    name = "<img src=x onerror=alert(1)>"
    (space.folder / name).symlink_to("graph")
    ranks = [{"host": "<script>", "dense_gflops": 10, "mbit": 1000}] * 2
    slow = space.write_yaml("slow.yaml", {"ranks": ranks, "uplinks": [{"ranks": [1], "mbit": 1}]})
    space.graft("partition", name, "--out", "plan", f"cluster={slow}", "plan.drop_ranks=false")
    planned, trained = (
        Page(space.folder / "plan" / "report.html"),
        Page(space.train(f"cluster={slow}", ranks=2).folder / "report.html"),
    )
    for page in (planned, trained):
        assert not {"script", "img", "link"} & set(page.tags)
        assert not {"src", "href"} & page.attributes
        for text in (
            "on <script>",
            "Resource tree",
            "replicas",
            "Peak memory",
            "if rows were sent directly",
            "Compute against waiting",
        ):
            assert text in page.text
    assert name in planned.text
    assert "The bottleneck is the link" in planned.text
    assert (planned.tags.count("polyline"), trained.tags.count("polyline")) == (0, 6)
    assert "The bottleneck is the compute of rank 0" in Page(space.train().folder / "report.html").text


def test_the_trace_has_nested_intervals_of_every_rank(space):
    events = json.loads(
        (space.train("train.trace_epochs=2", "plan.replicate=false", ranks=3).folder / "trace.json").read_text()
    )["traceEvents"]
    assert [event["args"]["name"] for event in events if event["ph"] == "M"] == ["rank 0", "rank 1", "rank 2"]
    for pid in (1, 2, 3):
        own = [event for event in events if event["ph"] == "X" and event["pid"] == pid]
        assert [event["name"] for event in own].count("train") == 2
        assert {"forward", "backward", "evaluate", "wait for rows", "wait for gradients"} <= {
            event["name"] for event in own
        }
        spans = [(event["ts"], event["ts"] + event["dur"]) for event in own]
        assert not any(a < c < b < d for a, b in spans for c, d in spans)


def test_topology_alone_is_partitioned_as_gpmetis_would_write_it(space):
    grid = np.arange(1600).reshape(40, 40)
    edges = np.concatenate(
        [np.stack([grid[1:].ravel(), grid[:-1].ravel()], 1), np.stack([grid[:, 1:].ravel(), grid[:, :-1].ravel()], 1)]
    )
    np.savetxt(space.folder / "grid.txt", edges[::-1], fmt="%d")
    space.graft("partition", "grid.txt", "--out", "plan", "--parts", 4, "dataset.undirected=true")
    parts = np.loadtxt(space.folder / "plan" / "grid.txt.part.4", dtype=int)
    assert len(parts) == 1600
    assert np.bincount(parts).min() > 340
    assert (parts[edges[:, 0]] != parts[edges[:, 1]]).sum() < 140
    assert "it has no labels" in space.error("train", "grid.txt")


def test_a_users_own_assignment_is_followed(space):
    own = np.arange(300) % 7 % 3
    np.savetxt(space.folder / "own.part", own, fmt="%d")
    space.graft("partition", space.config, "--out", "plan", "--parts", 3, "plan.parts=own.part")
    np.testing.assert_array_equal(np.loadtxt(space.folder / "plan" / "graph.part.3"), own)
    for plan in ("plan.path=plan", "plan.parts=own.part"):
        run = space.train(plan, "plan.drop_ranks=true", ranks=3)
        assert [rank["owned"] for rank in run.summary["ranks"]] == list(np.bincount(own))
    np.testing.assert_allclose(run.losses, space.train().losses, rtol=1e-4)
    assert "own.part:3:" in space.refusal("plan.parts=own.part", ranks=2)
