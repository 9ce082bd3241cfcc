"""graft.load gives the scores of graft predict, in plain torch and PyG."""

import copy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support import ROOT, link_graph, random_graph, with_edge_features, with_relations, with_weights
from test_package_types import typed_data
from torch_geometric.nn import GCN

import graft

KEYS = {"train.epochs": 3, "model.hidden": 8, "model.layers": 3, "threads": 1, "output": "run"}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(data, keys):
    graft.train(data, None, [*(f"{key}={value}" for key, value in KEYS.items()), *keys.split()], progress=False)
    return graft.load("run"), graft.predict(data, None, {"model.init_from": "run"})


def arguments_of(graph):
    names = ("x", "edge_index", "edge_weight", "edge_attr", "edge_type")
    return [torch.from_numpy(graph[name]) if name in graph else None for name in names]


def expect_close(actual, expected):
    torch.testing.assert_close(actual.detach(), expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    "keys",
    [
        "model.type=gcn model.norm=batch model.residual=true dataset.undirected=messages",
        "model.type=gcn model.linear_residual=true model.jk=cat dataset.undirected=true dataset.merge_weights=sum",
        "model.type=sage model.aggr=max model.pre_layers=1 model.post_layers=2 model.residual=true model.jk=max",
        "model.type=sage model.embedding=5 model.jk=last dataset.normalize_features=true",
        "model.type=gat model.heads=2 model.norm=layer",
        "model.type=gatv2 model.heads=2 dataset.undirected=messages",
        "model.type=gin model.norm=batch",
        "model.type=mlp model.norm=batch",
        "model.type=appnp",
        "model.type=gcnii",
        "model.type=lightgcn",
    ],
)
def test_every_model(keys):
    graph = with_edge_features(with_weights(random_graph()))
    module, expected = trained(graph, keys)
    expect_close(module(*arguments_of(graph)), expected)


@pytest.mark.parametrize(
    "keys", ["model.type=rgcn model.bases=2", "model.type=sage", "model.type=gat model.heads=2", "model.type=gcn"]
)
@pytest.mark.parametrize("undirected", ["false", "true"])
def test_relations(keys, undirected):
    graph = with_relations(random_graph())
    module, expected = trained(graph, f"{keys} dataset.undirected={undirected}")
    expect_close(module(*arguments_of(graph)), expected)


@pytest.mark.parametrize(
    "keys", ["model.type=rgcn", "model.type=gat model.embedding=4", "model.type=gin model.embedding=0"]
)
def test_types_with_and_without_features(keys):
    data = typed_data()
    del data["venue"].x
    data["venue"].num_nodes = 4
    module, expected = trained(data, keys)
    scores = module(data.x_dict | {"venue": torch.empty(4, 0)}, data.edge_index_dict)
    expect_close(torch.cat([*scores.values()]), expected)


def test_degrees_for_features_and_scaled_targets():
    graph = random_graph()
    graph["y"] = 1000 * graph.pop("x")[:, :2]
    module, expected = trained(graph, "dataset.task=regression dataset.scale_targets=true model.embedding=0")
    actual = module(None, torch.from_numpy(graph["edge_index"]), ids=range(300))
    torch.testing.assert_close(actual.detach(), expected, rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("decoder", ["dot", "mlp", "distmult", "complex"])
def test_a_link_models_pairs(decoder):
    graph = link_graph()
    module, expected = trained(graph, f"dataset.task=link model.embedding=6 model.outputs=7 link.decoder={decoder}")
    z = module(*arguments_of(graph))
    expect_close(z, expected)
    pd.DataFrame(graph["test_edges"].T, columns=["source", "target"]).to_csv("pairs.csv", index=False)
    graft.predict(graph, None, {"model.init_from": "run", "predict.pairs": "pairs.csv", "output": "scored"})
    scores = torch.tensor(pd.read_csv("scored/scores.csv")["score"], dtype=torch.float32)
    expect_close(module.decode(z, torch.from_numpy(graph["test_edges"])), scores)


def shop_tables(rows=120):
    rng = np.random.default_rng(0)

    def with_gaps(values):
        return [None if rng.random() < 0.1 else value for value in values]

    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10**8, size=rows), "s")
    words = ["Red", "shoes", "café", "東京", "on", "SALE!", "x2", "very", "fine", "wool"]
    nodes = {
        "id": [f"c{row}" for row in range(rows)],
        "label": rng.choice(["a", "b", "c"], rows),
        "age": with_gaps(rng.normal(40, 9, rows).round(1)),
        "price": [f"${value:,.2f}" for value in rng.lognormal(6, 2, rows)],
        "lap": [f"1:{value:06.3f}" for value in rng.uniform(0, 59, rows)],
        "member": rng.random(rows) < 0.5,
        "city": with_gaps(rng.choice(["Oslo", "Lima", "Pune"], rows)),
        "tags": with_gaps("|".join(rng.choice(list("uvwxyz"), 2)) for _ in range(rows)),
        "born": with_gaps(days.date),
        "seen": days,
        "place": [str(rng.random(3).round(3).tolist()) for _ in range(rows)],
        "note": [" ".join(rng.choice(words, 6)) for _ in range(rows)],
    }
    ends = rng.integers(rows, size=(2, 400))
    edges = {
        "source": [f"c{end}" for end in ends[0]],
        "target": [f"c{end}" for end in ends[1]],
        "kind": rng.choice(["p", "q"], 400),
    }
    Path("shop").mkdir()
    pd.DataFrame(nodes).to_csv("shop/nodes.csv", index=False)
    pd.DataFrame(edges).rename(columns={"kind": "channel"}).to_csv("shop/edges.csv", index=False)
    return pd.DataFrame(nodes), torch.from_numpy(ends)


def test_raw_rows_give_the_scores_of_their_tables():
    nodes, edge_index = shop_tables()
    module, expected = trained("shop", "model.type=gatv2 model.embedding=3")
    assert {one["kind"] for one in module.notes["encodings"]} >= {
        "number",
        "standard",
        "log",
        "category",
        "categories",
        "date",
        "vector",
        "text",
    }
    edge_attr = module.edge_features(pd.read_csv("shop/edges.csv"))
    for table in (nodes, pd.read_csv("shop/nodes.csv"), nodes[nodes.columns[::-1]].to_dict("list")):
        expect_close(module(module.features(table), edge_index, edge_attr=edge_attr, ids=nodes["id"]), expected)

    with pytest.raises(ValueError, match="row 0 of the column 'age' has '12 kg'"):
        module.features(nodes.assign(age="12 kg"))
    with pytest.raises(ValueError, match="no column 'city'"):
        module.features(nodes.drop(columns="city"))


def test_it_runs_where_graft_is_not_installed(space):
    nodes, edge_index = shop_tables()
    module, expected = trained("shop", "model.type=sage model.norm=batch")
    expect_close(copy.deepcopy(module)(module.features(nodes), edge_index), expected)
    torch.save(module, "whole.pt")
    torch.save((edge_index, expected), "graph.pt")
    module.save("away")
    code = """if True:
        import sys
        sys.modules["graft"] = None
        import pandas, torch
        from away.trained_model import load
        edge_index, expected = torch.load("graph.pt")
        for module in (load(), torch.load("whole.pt", weights_only=False)):
            scores = module(module.features(pandas.read_csv("shop/nodes.csv")), edge_index)
            torch.testing.assert_close(scores.detach(), expected, rtol=1e-3, atol=1e-4)
    """
    space.call([sys.executable, "-c", code])


@pytest.mark.parametrize("sample", ["v2", "v3", "v4"])
def test_the_weights_of_earlier_releases(sample):
    folder = ROOT / "tests" / "formats" / sample
    module = graft.load(folder / "model.safetensors")
    graph = {path.stem: np.load(path) for path in (folder / "data").glob("*.npy")}
    expect_close(module(*arguments_of(graph)), torch.from_numpy(np.load(folder / "logits.npy")))


def test_other_weights_are_refused():
    with pytest.raises(graft.InputError, match="no such file"):
        graft.load("nowhere")

    graft.train(random_graph(), GCN(13, 4, 2, 5), {"output": "own", "train.epochs": 1, "dataset.merge_weights": "max"})
    with pytest.raises(graft.InputError, match="a module of your own"):
        graft.load("own")
