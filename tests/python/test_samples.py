"""Public files as they are published, the exporter, and downloads."""

import functools
import gzip
import re
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from export_graph import export_graph
from support import real_dataset
from torch_geometric.data import Data


def facts(space, path, *overrides):
    text = space.graft("info", path, *overrides).stdout
    found = {
        title: re.search(rf"^{title} +(\d+)", text, re.MULTILINE)
        for title in ("Vertices", "Edges", "Self loops", "Features", "Classes")
    }
    return {title: int(match[1]) if match else None for title, match in found.items()}


@pytest.mark.parametrize(
    ("name", "vertices", "edges", "features", "classes"),
    [
        ("linqs-cora", 2708, 5278, 1433, 7),
        ("linqs-citeseer/citeseer.cites", 3312, 4536, 3703, 6),
        ("gnn-benchmark/citeseer.npz", 3312, 4536, 3703, 6),
        ("heterophilous/texas.npz", 183, 279, 1703, 5),
        ("heterophilous/minesweeper.npz", 10000, 39402, 7, 2),
        ("musae-facebook", 22470, 170823, 4714, 4),
        ("musae-github", 37700, 289003, 4005, 2),
        ("neutronstar-cora", 2708, 5278, None, 7),
        ("snap", 36692, 183831, None, None),
        ("format-metis/metis/test.mgraph", 766, 1314, None, None),
        ("format-metis/networkit/polblogs.graph", 1490, 16715, None, None),
        ("format-metis/networkit/tiny_03.graph", 7, 11, None, None),
        ("format-mtx/lagraph/karate.mtx", 34, 78, None, None),
        ("format-mtx/fast_matrix_market/nist_ex1_more_freeformat.mtx", 5, 3, None, None),
    ],
)
def test_the_published_counts(space, name, vertices, edges, features, classes):
    found = facts(space, real_dataset(name), "dataset.undirected=true", "dataset.drop_unknown=true")
    assert (found["Vertices"], (found["Edges"] - found["Self loops"]) / 2, found["Features"], found["Classes"]) == (
        vertices,
        edges,
        features,
        classes,
    )


def test_what_is_no_graph_to_train_on_is_refused(space):
    assert "graph classification" in space.error("train", real_dataset("ogbg-molbace"), ranks=2)
    assert re.search(
        r"citeseer.cites:\d+: .*dataset.drop_unknown", space.error("train", real_dataset("linqs-citeseer"))
    )


@pytest.mark.parametrize("name", ["linqs-cora", "gnn-benchmark/cora.npz"])
def test_cora_trains_as_it_comes_and_as_imported(space, name):
    settings = ["train.epochs=30", "model.layers=2", "dataset.undirected=true"]
    run = space.train(f"dataset.path={real_dataset(name)}", *settings, ranks=2)
    assert run.summary["test_accuracy"] > 0.8
    space.graft("import", real_dataset(name), "--out", "plain")
    assert space.train("dataset.path=plain", *settings, ranks=2).losses == run.losses
    rows = space.predict(run.weights, "dataset.path=plain", *settings).predictions
    assert {row["id"]: row["prediction"] for row in rows}["31336"] == "Neural_Networks"


def test_the_picked_mask_of_a_fortran_array(space):
    path = real_dataset("heterophilous/texas.npz")
    space.graft("import", path, "--out", "plain", "dataset.split.pick=3")
    np.testing.assert_array_equal(np.load(space.folder / "plain" / "val_mask.npy"), np.load(path)["val_masks"][3])


def write_csv(path, array, form):
    path.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(path, "wt") as file:
        np.savetxt(file, array, fmt=form, delimiter=",")


def test_both_ogb_variants_and_the_exporter_give_the_same_run(space):
    graph, text, binary = space.graph, space.folder / "text", space.folder / "binary"
    for split, mask in {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}.items():
        write_csv(text / "split" / "time" / f"{split}.csv.gz", np.flatnonzero(graph[mask]), "%d")
    shutil.copytree(text, binary)
    for name, array in {
        "edge": graph["edge_index"].T,
        "num-node-list": [300],
        "node-feat": graph["x"],
        "node-label": graph["y"],
    }.items():
        write_csv(text / "raw" / f"{name}.csv.gz", array, "%.9g")
    (binary / "raw").mkdir()
    np.savez(binary / "raw" / "data.npz", edge_index=graph["edge_index"], node_feat=graph["x"], num_nodes_list=[300])
    np.savez(binary / "raw" / "node-label.npz", node_label=graph["y"][:, None].astype(float))

    data = {name: torch.from_numpy(array) for name, array in graph.items()}
    export_graph(Data(**data), space.folder / "pyg.npz", ids=[f"v{i}" for i in range(300)])
    like_dgl = SimpleNamespace(
        edges=lambda: tuple(data["edge_index"]), edata={}, ndata={**data, "feat": data["x"], "label": data["y"]}
    )
    export_graph(like_dgl, space.folder / "dgl.npz")
    expected = space.train(ranks=2)
    for path in (text, binary, "pyg.npz", "dgl.npz"):
        run = space.train(f"dataset.path={path}", "dataset.undirected=false", ranks=2)
        assert (run.losses, run.summary["test_accuracy"]) == (expected.losses, expected.summary["test_accuracy"])


@pytest.fixture
def mirror(space, monkeypatch):
    """A folder, and the URL under which a server on this machine offers it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (folder := space.folder / "served").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_fetch_saves_nothing_that_fails_its_checksum(space, mirror):
    folder, url = mirror
    assert "404" in space.error("fetch", "texas", "--mirror", url, status=1)
    for size in (100, 10_000_000):
        (folder / "texas.npz").write_bytes(bytes(size))
        assert "checksum" in space.error("fetch", "texas", "--mirror", url, status=1)
    assert not list((space.folder / "data").iterdir())
    (space.folder / "data" / "texas.npz").write_text("mine")
    assert "is another file" in space.error("fetch", "texas", "--mirror", url)


@pytest.mark.parametrize(
    "name",
    [
        "gnn-benchmark/cora",
        "gnn-benchmark/citeseer",
        *(f"heterophilous/{n}" for n in ("texas", "minesweeper", "tolokers")),
    ],
)
def test_fetch_downloads_once(space, mirror, name):
    folder, url = mirror
    original = real_dataset(f"{name}.npz")
    shutil.copy(original, folder)
    space.graft("fetch", original.stem, "--mirror", url)
    (folder / original.name).unlink()
    space.graft("fetch", original.stem, "--mirror", url)
    assert (space.folder / "data" / original.name).read_bytes() == original.read_bytes()
