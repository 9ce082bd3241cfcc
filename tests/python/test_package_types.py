"""PyG's models for typed graphs, unchanged. The check before training runs each on three ranks."""

import copy
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from support import ROOT, random_graph, with_relations
from test_types import typed_losses
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected
from torch_geometric.utils import add_self_loops

import graft
from graft import _engine

KEYS = {"train.epochs": 10, "train.weight_decay": 0, "threads": 1}


def typed_data():
    torch.manual_seed(0)
    sizes, data = {"author": 50, "paper": 80, "venue": 4}, HeteroData()
    for width, (name, size) in enumerate(sizes.items(), 3):
        data[name].x = torch.randn(size, width)
    for key in (
        ("author", "writes", "paper"),
        ("author", "to", "paper"),
        ("paper", "cites", "paper"),
        ("paper", "to", "venue"),
    ):
        data[key].edge_index = torch.stack([torch.randint(sizes[end], (150,)) for end in key[::2]]).unique(dim=1)
    data["paper"].y = torch.randint(3, (80,))
    for number, split in enumerate(("train", "val", "test")):
        data["paper"][f"{split}_mask"] = torch.arange(80) % 3 == number
    return ToUndirected()(data)


@pytest.fixture
def data(space, monkeypatch):
    monkeypatch.chdir(space.folder)
    return typed_data()


class Sage(torch.nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.dropout = torch.nn.Dropout(dropout)
        self.first, self.norm, self.last = (
            pyg.SAGEConv((-1, -1), 8, bias=False),
            torch.nn.BatchNorm1d(8),
            pyg.SAGEConv((-1, -1), 3),
        )

    def forward(self, x, edge_index):
        return self.last(self.dropout(self.norm(self.first(x, edge_index)).relu()), edge_index)


class Mixed(torch.nn.Module):
    def __init__(self, relations):
        super().__init__()

        def conv(key):
            if key[1] == "cites":
                return pyg.GCNConv(-1, 8)
            return (
                pyg.GATConv((-1, -1), 4, 2, add_self_loops=False)
                if key[1] == "writes"
                else pyg.GraphConv((-1, -1), 8, "max")
            )

        self.convs = torch.nn.ModuleList(
            pyg.HeteroConv({key: conv(key) for key in relations}, "mean") for _ in range(2)
        )
        self.lin = torch.nn.Linear(8, 3)

    def forward(self, x_dict, edge_index_dict):
        for conv in self.convs:
            x_dict = {name: F.elu(x) for name, x in conv(x_dict, edge_index_dict).items()}
        return self.lin(x_dict["paper"])


class Han(torch.nn.Module):
    def __init__(self, metadata):
        super().__init__()
        self.conv, self.lin = pyg.HANConv(-1, 8, metadata, heads=2), torch.nn.Linear(8, 3)

    def forward(self, x_dict, edge_index_dict):
        return self.lin(self.conv(x_dict, edge_index_dict)["paper"])


class Directions(torch.nn.Module):
    """Its messages are not finite for a row of zeros."""

    def __init__(self):
        super().__init__()
        self.first, self.last = torch.nn.Linear(4, 8), torch.nn.Linear(8, 3)

    def forward(self, x_dict, edge_index_dict):
        h = self.first(x_dict["paper"])
        (sources, targets), _ = add_self_loops(edge_index_dict["paper", "cites", "paper"], num_nodes=h.size(0))
        messages = self.last(h[sources] / h[sources].norm(dim=1, keepdim=True))
        return h.new_zeros(h.size(0), 3).index_add(0, targets, messages)


@pytest.mark.parametrize(
    "make",
    [
        lambda data: pyg.to_hetero(Sage(), data.metadata()),
        lambda data: Mixed(data.edge_types),
        lambda data: Han(data.metadata()),
        lambda data: Directions(),
        lambda data: pyg.to_hetero(pyg.GraphSAGE((-1, -1), 8, 2, 3), data.metadata(), "mean"),
    ],
)
def test_hetero_models_give_the_losses_of_plain_pyg(data, make):
    def scores(model):
        result = model(data.x_dict, data.edge_index_dict)
        return result["paper"] if isinstance(result, dict) else result

    model = make(data)
    scores(model.eval())  # for its lazy layers
    plain = copy.deepcopy(model).train()
    labels = {name: data["paper"][name].numpy() for name in ("y", "train_mask")}
    expected = typed_losses(lambda: scores(plain), plain.parameters(), labels)
    np.testing.assert_allclose([line["loss"] for line in graft.train(data, model, KEYS).metrics], expected, rtol=1e-3)
    torch.testing.assert_close(
        graft.predict(data, model, {"output": "out"})[50:130], scores(model.eval()).detach(), atol=1e-4, rtol=0
    )


def test_a_type_may_be_empty_and_keeps_its_width(data):
    data["press"].x = torch.empty(0, 3)
    run = graft.train(data, "rgcn", KEYS | {"output": "run"})
    assert run.metrics[-1]["loss"] < run.metrics[0]["loss"]
    data["author"].x, data["paper"].x = torch.randn(50, 4), torch.randn(80, 3)
    with pytest.raises(graft.InputError, match="'author' has 4 features, and the weights were trained on 3"):
        graft.predict(data, "rgcn", {"model.init_from": "run"})


def test_dropout_and_norms_give_the_same_losses_on_any_plan_and_device(space, monkeypatch):
    monkeypatch.setenv("GRAFT_EMULATE_GPUS", "2")
    script = ROOT / "tests" / "python" / "types_on_ranks.py"
    space.call(["mpirun", "--oversubscribe", "-np", "3", sys.executable, script, space.cluster(3)])


class AuthorsOfPapers(torch.nn.Module):
    """Its norm makes a pass compute every vertex, and not only those that the training vertices depend on."""

    def __init__(self):
        super().__init__()
        self.author, self.paper = torch.nn.Linear(3, 7), torch.nn.Linear(4, 7)
        self.conv, self.norm, self.last = pyg.SimpleConv(), torch.nn.BatchNorm1d(7), torch.nn.Linear(7, 3)

    def forward(self, x_dict, edge_index_dict):
        authors, papers = self.author(x_dict["author"]).tanh(), self.paper(x_dict["paper"])
        return self.last(self.norm(papers + self.conv((authors, papers), edge_index_dict["author", "writes", "paper"])))


def test_a_type_is_computed_on_its_own_rows(data):
    session = graft.Session(data, AuthorsOfPapers(), {"threads": 1})
    with session, torch.profiler.profile(record_shapes=True) as profile:
        session.train_pass()

    def shapes(name):
        return sorted(event.input_shapes[0] for event in profile.events() if event.name == name)

    assert shapes("aten::linear") == [[50, 3], [80, 4], [80, 7]]
    assert shapes("aten::tanh") == [[50, 7]]


def test_the_planner_is_told_of_a_types_share_of_the_products(data, monkeypatch):
    noted, note_work = set(), _engine.Pass.note_work

    def note(engine_pass, step, on, flops, *rest):
        noted.add(round(flops * data.num_nodes))
        note_work(engine_pass, step, on, flops, *rest)

    monkeypatch.setattr(_engine.Pass, "note_work", note)
    graft.train(data, AuthorsOfPapers(), KEYS)
    assert noted >= {2 * 50 * 3 * 7, 2 * 80 * 4 * 7, 2 * 80 * 7 * 3}


def test_self_loops_between_two_types_are_refused(data):
    model = Mixed(data.edge_types)
    model.convs[0].convs["author", "writes", "paper"].add_self_loops = True
    with pytest.raises(graft.InputError, match="cannot run exactly"):
        graft.train(data, model, KEYS)


def test_hetero_data_serves_the_built_in_models_and_links(data):
    first, *_, last = graft.train(data, "rgcn", KEYS).metrics
    assert last["loss"] < first["loss"] / 1.5
    model = pyg.to_hetero(pyg.GraphSAGE((-1, -1), 8, 2), data.metadata())
    run = graft.train(
        data, model, KEYS | {"dataset.task": "link", "dataset.link_relations": "writes", "output": "links"}
    )
    assert run.metrics[-1]["loss"] < run.metrics[0]["loss"]


class Relational(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = torch.nn.ModuleList(
            [
                pyg.RGCNConv(13, 8, 6, num_bases=2),
                pyg.RGCNConv(8, 8, 6, num_blocks=2, aggr="add"),
                pyg.FastRGCNConv(8, 5, 6),
            ]
        )

    def forward(self, x, edge_index, edge_type):
        for conv in self.convs:
            x = conv(x.tanh(), edge_index, edge_type)
        return x


def test_rgcn_convs_give_the_losses_of_plain_pyg(data):
    graph = with_relations(random_graph())
    data, model = Data(**{name: torch.from_numpy(array) for name, array in graph.items()}), Relational()
    plain = copy.deepcopy(model)
    expected = typed_losses(lambda: plain(data.x, data.edge_index, data.edge_type), plain.parameters(), graph)
    np.testing.assert_allclose([line["loss"] for line in graft.train(data, model, KEYS).metrics], expected, rtol=1e-3)
