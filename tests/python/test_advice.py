"""Runs that would end well with a useless result say so, and doing as a message says works."""

import json
import re
import resource
import shlex
import subprocess

import networkx as nx
import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest
import scipy.sparse
from support import only_error, random_graph

NODES = "id,label,split,u\na,x,train,3\nb,y,train,1\nc,x,val,4\nd,x,val,5\ne,x,test,5\nf,y,test,1\n"
EDGES = "source,target\na,b\nb,a\nc,d\ne,f\n"


def advice(text):
    """The overrides that the messages give, as a shell would pass them."""
    return [
        word for found in re.findall(r"'\w+\.[\w.]+=[^']*'|\w+\.[\w.]+=[^\s;,]+", text) for word in shlex.split(found)
    ]


@pytest.mark.parametrize("ranks", [1, 3])
def test_an_exploding_loss_is_named_once(space, ranks):
    run = space.train("train.lr=1e6", ranks=ranks)
    assert run.stderr.count("the loss has exploded") == 1
    followed = space.train("train.lr=1e6", *advice(run.stderr))
    assert (followed.stderr, followed.losses[-1] < followed.losses[0]) == ("", True)


def test_a_loss_that_starts_huge_blames_the_features(space):
    space.use({**space.graph, "x": space.graph["x"] * 90})
    run = space.train("model.type=gin")
    assert "the loss starts at" in run.stderr
    assert space.train("model.type=gin", *advice(run.stderr)).stderr == ""


@pytest.mark.parametrize("ranks", [1, 3])
def test_weights_that_stop_being_finite_end_the_run_in_that_epoch(space, ranks):
    """The loss stays finite here, while Adam's moments overflow."""
    space.use({**space.graph, "x": space.graph["x"] * np.float32(1e24)})
    message = space.error("train", space.config, space.cluster(ranks), "output=out", ranks=ranks, status=1)
    assert "the weights are not finite after epoch 1;" in message
    assert not list((space.folder / "out").glob("*.bin"))


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_metric_that_validation_cannot_give_is_named(space, ranks):
    keys = [f"dataset.path={space.write_tables('t', NODES, EDGES)}", "train.metrics=roc_auc", "train.patience=3"]
    run = space.train(*keys, ranks=ranks)
    assert run.stderr.count("the validation split has only one class, so it has no roc_auc") == 1
    assert space.train(*keys, *advice(run.stderr)).summary["val_loss"] is not None


def test_accuracy_on_a_rare_class_is_named(space):
    space.use({**space.graph, "y": (np.arange(300) % 40 == 0).astype(int)})
    run = space.train("train.metrics=[accuracy]")
    assert "accuracy may call an epoch the best" in run.stderr
    assert "accuracy" not in space.train(*advice(run.stderr)).stderr


def test_a_few_reverses_do_not_hide_a_one_way_graph(space):
    chain = np.stack([np.arange(299), np.arange(1, 300)])
    space.use({**space.graph, "edge_index": np.concatenate([chain, chain[::-1, :5]], axis=1)})
    run = space.train()
    assert "hardly any edge has its reverse" in run.stderr
    assert space.train(*advice(run.stderr)).stderr == ""


def test_a_model_that_cannot_fit_is_refused_before_it_is_built(space):
    def cluster(ranks):
        small = {"ranks": [{"count": ranks, "dense_gflops": 10, "mbit": 1000, "memory_mib": 500}]}
        return f"cluster={space.write_yaml('small.yaml', small)}"

    for arguments in (["train"], ["partition", "--out", "plan"]):
        assert "to build the model's parameters" in space.error(
            *arguments, space.config, cluster(1), "model.hidden=8000"
        )
    assert "rank 0 has 500 MiB" in space.refusal(cluster(3), "model.hidden=8000", ranks=3)
    space.train(cluster(1), "model.hidden=800", "train.epochs=1")

    # No host has the 3 TiB that this takes, and the limit keeps a large one from trying.
    huge = space.command(
        "partition", space.config, "--out", "plan", "--parts", 2, "model.hidden=65536", "model.layers=64"
    )
    result = subprocess.run(
        huge,
        cwd=space.folder,
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30)),
    )
    assert "model.hidden" in only_error(result)


@pytest.mark.parametrize("room", [0, 3000])
def test_an_import_that_cannot_write_leaves_nothing(space, room):
    (space.folder / "target").mkdir()
    result = subprocess.run(
        space.command("import", space.config, "--out", "target/plain"),
        cwd=space.folder,
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert "cannot write" in only_error(result)
    assert not list((space.folder / "target").iterdir())

    (space.folder / "target" / "plain.partial-1").mkdir()
    space.graft("import", space.config, "--out", "target/plain")
    assert [path.name for path in (space.folder / "target").iterdir()] == ["plain"]


def convert_as_told(space, path):
    command = shlex.split(space.error("info", path).partition("convert it with: ")[2])
    space.call(command)
    return command[-1]


WRITERS = {
    "gml": nx.write_gml,
    "graphml": nx.write_graphml,
    "gexf": nx.write_gexf,
    "net": nx.write_pajek,
    "json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph))),
}


@pytest.mark.parametrize("ending", WRITERS)
def test_a_graph_in_another_format_converts_as_the_message_says(space, ending):
    path = space.folder / f"my $graph.{ending}"
    WRITERS[ending](nx.karate_club_graph(), path)
    tables = convert_as_told(space, path)
    assert (space.folder / tables / "nodes.csv").read_text().splitlines()[0] == "id,club"
    text = space.graft("info", tables).stdout
    assert re.search(r"Vertices +34 .*\nEdges +156 directed, with weights", text)


def test_parquet_beside_csv_reads_as_csv(space):
    tables = space.write_tables("t", NODES, EDGES)
    expected = space.graft("info", tables).stdout
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(tables / "edges.csv"), tables / "edges.parquet")
    (tables / "edges.csv").unlink()
    assert space.graft("info", tables).stdout == expected


@pytest.mark.parametrize("joint", ["_", "_matrix.", "_matrix_"])
def test_scipy_matrices_under_any_of_their_names(space, joint):
    graph = {name: array for name, array in random_graph(density=0.3).items() if not name.endswith("mask")}
    np.savez(space.folder / "plain.npz", **graph)
    adjacency = scipy.sparse.csr_array(
        (np.ones(graph["edge_index"].shape[1]), graph["edge_index"]), shape=(300, 300)
    ).sign()
    matrices = {"adj": adjacency, "attr": scipy.sparse.csr_array(graph["x"])}
    parts = {
        f"{name}{joint}{part}": getattr(matrix, part)
        for name, matrix in matrices.items()
        for part in ("data", "indices", "indptr", "shape")
    }
    np.savez(space.folder / "scipy.npz", labels=graph["y"], **parts)
    assert space.train("dataset.path=scipy.npz").losses == space.train("dataset.path=plain.npz").losses

    np.savez(space.folder / "objects.npz", adj_matrix=np.array(None, dtype=object), node_label=graph["y"])
    assert "this is a Python pickle" in space.error("train", "objects.npz", ranks=3)
