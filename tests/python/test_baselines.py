"""The linear model that a run shows beside its own figure."""

import numpy as np
import pandas as pd
import pytest
from support import random_graph


def with_linear_labels(task, vertices=3000):
    """Its columns have very different scales."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(vertices, 6))
    scores = x @ rng.normal(size=(6, 3))
    labels = {"multiclass": scores.argmax(1), "multilabel": (scores > 0).astype(int), "regression": 500 + 40 * scores}
    return {**random_graph(vertices), "x": (x * 10.0 ** np.arange(-3, 3)).astype(np.float32), "y": labels[task]}


@pytest.mark.parametrize(("task", "metric"), [("multiclass", "accuracy"), ("multilabel", "micro_f1")])
def test_it_finds_the_classes_that_features_tell_on_any_graph_and_rank_count(space, task, metric):
    graph = with_linear_labels(task)
    space.use(graph)
    run = space.train("train.epochs=1")
    assert run.summary["without_graph"][f"test_{metric}"] > 0.95
    assert f"A linear model without the graph gives: test {metric} 9" in run.stdout

    space.use({**graph, "edge_index": graph["edge_index"][::-1, ::2]})
    assert space.train("train.epochs=1", ranks=2).summary["without_graph"] == run.summary["without_graph"]


@pytest.mark.parametrize("scales", ["true", "false"])
def test_its_error_is_in_the_labels_units(space, scales):
    graph = with_linear_labels("regression")
    graph["y"] += np.random.default_rng(1).normal(0, 20, graph["y"].shape)
    space.use(graph)
    run = space.train("train.epochs=1", "dataset.task=regression", f"dataset.scale_targets={scales}")
    assert run.summary["without_graph"]["test_rmse"] == pytest.approx(20, rel=0.1)


def test_it_does_not_learn_held_out_labels(space):
    graph = with_linear_labels("multiclass")
    space.use({**graph, "y": np.where(graph["test_mask"], (graph["y"] + 1) % 3, graph["y"])})
    assert space.train("train.epochs=1").summary["without_graph"]["test_accuracy"] < 0.05


def test_without_features_it_takes_the_commonest_class_and_not_the_degrees(space):
    ids = np.arange(400)
    is_hub = ids % 4 == 0
    nodes = pd.DataFrame({"id": ids, "label": is_hub.astype(int), "split": np.where(ids < 200, "train", "test")})
    edges = pd.DataFrame([(hub, hub + step) for hub in ids[is_hub] for step in (1, 2, 3)], columns=["source", "target"])
    folder = space.write_tables("stars", nodes.to_csv(index=False), edges.to_csv(index=False))
    assert space.train(f"dataset.path={folder}", "train.epochs=1").summary["without_graph"]["test_accuracy"] == 0.75
