"""Whatever a user's data and arguments hold has plain PyG's result, or one refusal whose remedy works."""

import logging
from functools import partial

import numpy as np
import pytest
import torch
import torch_geometric.transforms as T
from export_graph import export_graph
from pyg_models import KEYS, Between, expect_losses, small_graph
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import add_self_loops, coalesce

import graft

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")
SPLITS = ("train", "val", "test")
LINK = KEYS | {"dataset.task": "link"}


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    return small_graph()


def refusal(data, model, keys=KEYS, **options):
    with pytest.raises(graft.InputError) as error:
        graft.train(data, model, keys, progress=False, **options)
    return str(error.value)


def calling(forward):
    """A model with that `forward`."""
    return type("Own", (Between,), {"forward": forward})()


def weighted(**options):
    return pyg.GCN(8, 16, 2, 4, **options)


def without_masks(data):
    return Data(x=data.x, edge_index=data.edge_index, y=data.y)


def typed(data):
    result = HeteroData(shop={name: value for name, value in data if name != "edge_index"}, buyer={"x": data.x + 1})
    result["buyer", "visits", "shop"].edge_index = result["shop", "serves", "buyer"].edge_index = data.edge_index
    return result


# The attributes of the data.


@pytest.mark.parametrize("pattern", ["{}_idx", "idx_{}", "{}_index", "{}Indices", "mask_{}"])
@pytest.mark.parametrize("form", [lambda data: data, Data.to_dict, typed])
def test_a_split_is_read_under_its_usual_names(data, pattern, form):
    given = without_masks(data)
    for split, word in zip(SPLITS, ("train", "valid", "test"), strict=True):
        mask = data[f"{split}_mask"]
        given[pattern.format(word)] = mask if "mask" in pattern else mask.nonzero().flatten()
    with graft.Session(form(given), "gcn", KEYS) as session:
        out = session.train_pass()
        assert sorted(out.vertices[out.train_mask].tolist()) == data.train_mask.nonzero().flatten().tolist()
        assert (session.val_size, session.test_size) == (data.val_mask.sum(), data.test_mask.sum())


@pytest.mark.parametrize("indices", [[1, 1], [-1], [100], [0.5], [0, 1]])
def test_indices_that_are_no_split_or_another_are_refused(data, indices):
    assert "data.train_idx" in refusal(data.update({"train_idx": torch.tensor(indices)}), "gcn")


@pytest.mark.parametrize(
    "name",
    [
        *("split", "fold", "train_y", "test_pos_edge_index", "labelled_mask", "edge_label", "edge_label_index"),
        *("times", "edge_time", "node_year", "t", "weight", "edge_weights", "sample_weight", "adj"),
    ],
)
def test_what_bears_on_the_figures_is_not_left_out(data, name):
    given = without_masks(data).update({name: torch.zeros(100)})
    for form, path in (
        (given, f"data.{name}"),
        (given.to_dict(), f"data['{name}']"),
        (typed(given), f"data['shop'].{name}"),
    ):
        assert f"`del {path}`" in refusal(form, "gcn")
        exec(f"del {path}", {"data": form})
        graft.info(form)


def test_the_rest_is_named_in_one_line(data, caplog):
    data.update({"pos": data.x, "node_year": data.y, "name": "toy", "edge_weight": torch.ones(data.num_edges)})
    model = calling(lambda net, x, edge_index, scale=2: Between.forward(net, x * scale, edge_index))
    expect_losses(data, model)
    (line,) = (record.message for record in caplog.records if record.levelno == logging.WARNING)
    assert all(name in line for name in ("data.pos", "data.node_year", "data.name", "data.edge_weight", "scale"))


def test_pairs_beside_labels_need_a_task_and_predicting_needs_no_split(data):
    assert "set dataset.task" in refusal(data.update({"train_edges": data.edge_index}), "gcn")
    graft.predict(data.update({"edge_label_index": data.edge_index}), Between())


def test_a_link_split_of_pygs_is_given_as_pairs(data):
    parts = T.RandomLinkSplit(is_undirected=True)(Data(x=data.x, edge_index=data.edge_index))
    assert "data.edge_label, data.edge_label_index: " in refusal(parts[0], Between(), LINK)
    given = Data(x=data.x, edge_index=parts[0].edge_index)
    for split, part in zip(SPLITS, parts, strict=True):
        given[f"{split}_edges"] = part.edge_label_index[:, part.edge_label == 1]
        given[f"{split}_negatives"] = part.edge_label_index[:, part.edge_label == 0]
    with graft.Session(given, Between(), LINK) as session:
        assert session.train_size == parts[0].edge_label.sum()


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
def test_adj_t_is_the_graph(data, layout):
    sparse = T.ToSparseTensor(layout=layout)
    data.edge_index = data.edge_index[:, 30:]  # so that the direction counts
    expect_losses(sparse(data), Between(), lambda model: model(data.x, data.edge_index))
    expect_losses(T.ToSparseTensor(remove_edge_index=False, layout=layout)(data), Between())
    assert "otherwise with data.adj_t" in refusal(sparse(data), weighted(improved=True))
    assert "self loops" in refusal(
        sparse(data.clone().update({"edge_index": add_self_loops(data.edge_index)[0]})), Between()
    )

    data = T.GCNNorm()(data)
    runs = [graft.train(one, "gcn", KEYS, progress=False) for one in (data, sparse(data))]
    assert runs[0].metrics[-1]["loss"] == runs[1].metrics[-1]["loss"]
    assert "before ToSparseTensor" in refusal(sparse(data), weighted(normalize=False))
    expect_losses(data, weighted(normalize=False), lambda model: model(data.x, sparse(data).adj_t))


@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_repeated_edges_are_refused_with_safe_advice(data, reduce):
    data.edge_index = torch.cat([data.edge_index.flip(1), data.edge_index[:, ::3]], 1)
    for form in (data, data.to_dict()):
        assert "set dataset.merge_weights" in (message := refusal(form, Between()))
        assert "data.coalesce" not in message
    data.edge_weight = torch.rand(data.num_edges)
    merged = coalesce(data.edge_index, data.edge_weight, reduce=reduce)
    expect_losses(data, weighted(), lambda model: model(data.x, *merged), {"dataset.merge_weights": reduce})


def test_an_export_has_all_arrays(data):
    export_graph(data.update({"edge_attr": torch.rand(data.num_edges, 2), "train_idx": data.y}), "graph.npz", y=None)
    assert set(np.load("graph.npz")) == set(data.keys()) - {"y"}


# The arguments of forward.


def test_arguments_get_the_arrays_of_their_names(data):
    def run(net, x, edges, weights=None):
        return net.last(net.first(x, edges, weights).relu(), edges, weights)

    x, edges, weights = data.x, data.edge_index, torch.rand(data.num_edges)
    for forward, name in (
        (lambda net, x, edge_index, norm: run(net, x, edge_index, norm), "norm"),
        (lambda net, h, adj, w: run(net, h, adj, w), "edge_weight"),
        (lambda net, edge_index, x, *, edge_weight: run(net, x, edge_index, edge_weight), "edge_weight"),
        (lambda net, x, adj=None, edge_type=None: run(net, x if edge_type is None else -x, adj), None),
        (
            lambda net, data: run(net, data.x, data.edge_index, data.edge_weight if "edge_weight" in data else None),
            None,
        ),
    ):
        given, own = data.clone().update({name: weights} if name else {}), weights if name else None
        expect_losses(given, calling(forward), partial(run, x=x, edges=edges, weights=own))


@pytest.mark.parametrize(
    ("forward", "name", "reason"),
    [
        (lambda net, x, edge_index, pos=None: x, "pos", "the parameter 'pos'"),
        (lambda net, x, pos: x, "pos", "the parameter 'pos'"),
        (lambda net, x, edge_index, y=None: x, "other", "the parameter 'y'"),
        (lambda net, x, edge_index, norm: x, "other", "needs 'norm'"),
        (lambda net, x, edge_index, *, alpha: x, "other", "needs 'alpha'"),
        (lambda net, x, edge_index, *more: x, "edge_weight", "unnamed argument"),
        (lambda net: None, "other", "takes no graph"),
        (lambda net, data: data.x if data.batch is None else -data.x, "batch", "reads data.batch"),
        (lambda net, data: data.x + data.pos if "pos" in data else data.x, "pos", "reads data.pos"),
        (lambda net, edge_index: net.first.bias[edge_index[0] % 2], "other", "and returns the shape"),
    ],
)
def test_an_argument_is_not_dropped(data, forward, name, reason):
    assert reason in refusal(data.update({name: torch.zeros(100)}), calling(forward))


def test_the_vertices_rows_may_be_a_buffer(data):
    model = calling(lambda net, x, edge_index: Between.forward(net, x + net.pos, edge_index))
    model.register_buffer("pos", torch.randn(100, 8))
    expect_losses(data, model)


def test_degrees_do_not_stand_in_for_an_x_that_is_none(data):
    model = calling(
        lambda net, x, edge_index: Between.forward(net, net.rows + (0 if x is None else x[:, :1]), edge_index)
    )
    model.rows = nn.Parameter(torch.randn(100, 8))
    del data.x
    assert "the data has no x" in refusal(data.update({"num_nodes": 100}), model)


def test_weights_in_edge_attr_are_asked_about(data):
    data.edge_attr = torch.rand(data.num_edges)
    assert "data.edge_weight = data.pop('edge_attr')" in refusal(data, weighted())
    expect_losses(data, weighted(), keys={"dataset.edge_features": False})
    data.edge_weight = data.pop("edge_attr")
    expect_losses(data, weighted(), lambda model: model(data.x, data.edge_index, data.edge_weight))


@pytest.mark.parametrize(("name", "key"), [("edge_weight", "edge_weights"), ("edge_attr", "edge_features")])
def test_a_relations_arrays_are_not_dropped(data, name, key):
    given = typed(data)
    given["visits"][name] = torch.rand(data.num_edges)
    model = pyg.to_hetero(pyg.GraphSAGE(8, 4, 1), given.metadata())
    assert f"dataset.{key}=false" in refusal(given, model)
    call = lambda model: model(given.x_dict, given.edge_index_dict)["shop"]  # noqa: E731
    expect_losses(given, model, call, {f"dataset.{key}": False})
    given["serves"][name] = given["visits"][name]
    flat, model = given.to_homogeneous(), pyg.GAT(8, 4, 1, edge_dim=1) if name == "edge_attr" else weighted()
    expect_losses(flat, model, lambda model: model(flat.x, flat.edge_index, **{name: flat[name]}))


def test_rows_for_each_vertex_with_relations(data):
    data.edge_type = data.edge_index[0] % 2
    model = calling(lambda net, edge_index, edge_type: net.conv(net.rows.weight, edge_index, edge_type))
    model.rows, model.conv = nn.Embedding(100, 8), pyg.RGCNConv(8, 4, 2)
    expect_losses(data, model, lambda model: model(data.edge_index, data.edge_type))

    def forward(net, x_dict, edge_index_dict):
        return net.conv(x_dict | {"buyer": net.rows.weight}, edge_index_dict)["shop"]

    del data.edge_type
    given, model = typed(data), calling(forward)
    model.rows, model.conv = nn.Embedding(100, 8), pyg.HeteroConv({key: pyg.SAGEConv(8, 4) for key in given.edge_types})
    given["buyer"].num_nodes, given["buyer"].x = 100, None
    expect_losses(given, model, lambda model: model(given.x_dict, given.edge_index_dict))
