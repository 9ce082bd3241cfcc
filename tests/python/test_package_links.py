"""Link models from Python."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from reference import tensors
from support import link_graph
from test_links import dot, reference_losses
from torch_geometric.data import Data
from torch_geometric.nn import GAE, GCN

import graft

KEYS = {"train.epochs": 10, "train.weight_decay": 0, "threads": 1}


class Bilinear(torch.nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.encoder, self.turn, self.dropout = GCN(13, 19, 2, 7), torch.nn.Linear(7, 7), dropout

    def encode(self, x, edge_index):
        return self.encoder(x, edge_index)

    def decode(self, z, edge_label_index):
        source, target = edge_label_index
        return (F.dropout(self.turn(z[source]), self.dropout, self.training) * z[target]).sum(-1)


@pytest.fixture
def data(space, monkeypatch):
    monkeypatch.chdir(space.folder)
    torch.manual_seed(0)
    return tensors(link_graph())


@pytest.mark.parametrize("make", [lambda: GCN(13, 19, 2, 7), lambda: GAE(GCN(13, 19, 2, 7)), Bilinear])
def test_a_module_gives_the_losses_of_plain_pyg(data, make):
    model = make()
    plain = copy.deepcopy(model)
    encode, decode = getattr(plain, "encode", plain), plain.decode if make is Bilinear else dot
    expected = reference_losses(plain, lambda: encode(data["x"], data["edge_index"]), data, "bce", decode)
    run = graft.train(Data(**data), model, KEYS)
    np.testing.assert_allclose([line["loss"] for line in run.metrics], expected, rtol=1e-4)
    embeddings = graft.predict(Data(**data), model, {"output": "predicted"})
    torch.testing.assert_close(embeddings, encode(data["x"], data["edge_index"]).detach(), atol=1e-3, rtol=0)


def test_a_decode_that_draws_at_random_is_refused(data):
    with pytest.raises(graft.InputError, match=r"Bilinear\.decode cannot run exactly"):
        graft.train(data, Bilinear(dropout=0.5))


def test_a_session_gives_pairs(data):
    model = GCN(13, 19, 2, 7)
    z = model(data["x"], data["edge_index"])
    expected = torch.autograd.grad(dot(z, data["train_edges"]).sum(), list(model.parameters()))
    with graft.Session(data, model, {"threads": 1}) as session:
        out = session.train_pass()
        torch.testing.assert_close(out.scores.flatten(), dot(z, out.vertices.T), atol=1e-4, rtol=0)
        session.backward((out.scores * out.labels).sum())
        torch.testing.assert_close([one.grad for one in model.parameters()], list(expected), atol=1e-2, rtol=1e-3)
