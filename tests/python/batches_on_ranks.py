"""PyG's models in batches, beside plain PyG. Run it on any ranks, with the override that names their cluster."""

import copy
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from pyg_models import CLASSES, EXACT, FEATURES, HIDDEN, expect_close, make, plain_scores, pyg, pyg_data
from support import link_graph, random_graph, with_weights
from test_package_types import Mixed, Sage, typed_data
from torch_geometric.data import Data
from torch_geometric.utils import add_self_loops

import graft

plan = [sys.argv[1], "plan.drop_ranks=false"]
data = pyg_data(with_weights(random_graph()))


def everywhere(session, rows, values, count):
    """All ranks' values, at their rows."""
    own = torch.zeros(count).index_add(0, rows, values.float())
    np.save(f"part-{session.rank}", own.numpy())
    session.sum(0)  # which waits for all
    total = sum(np.load(f"part-{rank}.npy") for rank in range(session.size))
    session.sum(0)
    return torch.from_numpy(total)


def expect_exact_batches(model):
    plain = copy.deepcopy(model)
    with graft.Session(data, model, [*plan, "train.batch_size=20"]) as session:
        out = session.train_pass()
        session.backward(F.cross_entropy(out.scores, out.labels, reduction="sum") / session.batch_size)
        batch = everywhere(session, out.vertices, out.train_mask, data.num_nodes) > 0
        assert batch.sum() == session.batch_size == 20 and data.train_mask[batch].all()
        F.cross_entropy(plain_scores(plain, data)[batch], data.y[batch]).backward()
        gradients = [
            torch.cat([one.grad.flatten() for one in net.parameters() if one.grad is not None])
            for net in (model, plain)
        ]
        expect_close(*gradients, "the gradients of a batch")


def expect_unbiased_samples(layer):
    """The layer is linear, so its mean over the samples is its result on the whole graph."""
    model = pyg.Sequential(
        "x, edge_index", [(torch.nn.Linear(FEATURES, CLASSES), "x -> x"), (layer, "x, edge_index -> x")]
    )
    with graft.Session(data, model, [*plan, "train.fanout=2"]) as session, torch.no_grad():
        passes = [session.train_pass() for _ in range(300)]
        samples = torch.stack([out.scores.detach() for out in passes])
        error = samples.mean(0) - model(data.x, data.edge_index)[passes[0].vertices]
        assert session.sum(samples.std(0).sum()) > 10
        assert (error.abs() <= 6 * samples.std(0) / 300**0.5 + 1e-4).float().sum() >= 0.98 * error.numel()


class WithLoopsByHand(torch.nn.Module):
    def forward(self, x, edge_index):
        source, target = add_self_loops(edge_index, num_nodes=x.size(0))[0]
        return torch.zeros_like(x).index_add(0, target, x[source] - x[target] / 2)


def expect_hidden_pairs(model):
    graph = link_graph()
    links = Data(x=torch.from_numpy(graph["x"]), edge_index=torch.from_numpy(graph["edge_index"]))
    if graft.rank() == 0:
        np.savez("links.npz", **graph)
    with graft.Session("links.npz", model, [*plan, "link.batch_size=100", "link.hide_pairs=true"]) as session:
        out = session.train_pass()
        ends = out.vertices[out.labels.flatten() == 1]
        keys = links.edge_index[0] * 200 + links.edge_index[1]
        is_own = torch.isin(keys, torch.cat([ends[:, 0] * 200 + ends[:, 1], ends[:, 1] * 200 + ends[:, 0]]))
        is_hidden = everywhere(session, torch.arange(len(keys)), is_own, len(keys)) > 0
        assert is_hidden.sum() == 200
        z = model(links.x, links.edge_index[:, ~is_hidden])
        expected = (z[out.vertices[:, 0]] * z[out.vertices[:, 1]]).sum(1)
        torch.testing.assert_close(out.scores.flatten(), expected, atol=1e-4, rtol=1e-3)


def expect_few_scores(model):
    expected = plain_scores(model.eval(), data).detach()
    with graft.Predictor(data, model, plan) as predictor:
        for asked in ([5, 299, 5], data.val_mask, torch.tensor([0]), [], None):
            scores = predictor(asked)
            if graft.rank() == 0:
                torch.testing.assert_close(scores, expected if asked is None else expected[asked], atol=1e-4, rtol=1e-3)
        for wrong in ([300], [0.5], "all"):
            with pytest.raises(graft.InputError, match="from 0 to 299"):
                predictor(wrong)


def losses_in_batches(graph, model, **options):
    keys = [*plan, "train.batch_size=12", "train.fanout=[3,3]", "train.epochs=2", "train.lr=0.002"]
    return [line["loss"] for line in graft.train(graph, model, keys, progress=False, **options).metrics]


def typed(factory):
    torch.manual_seed(0)
    model = factory()
    model.eval()(types.x_dict, types.edge_index_dict)  # for its lazy layers
    return model


for name in ("GCN", "GAT", "GraphSAGE", "attention by hand"):
    expect_exact_batches(make(EXACT[name]))
    expect_few_scores(make(EXACT[name]))
torch.manual_seed(0)
for conv in (pyg.GCNConv(CLASSES, CLASSES), pyg.SimpleConv("mean"), WithLoopsByHand()):
    expect_unbiased_samples(conv)
for kind in (pyg.GCN, pyg.GraphSAGE, pyg.GAT):
    expect_hidden_pairs(make(lambda kind=kind: kind(FEATURES, HIDDEN, 2)))
expect_hidden_pairs(make(lambda: pyg.TAGConv(FEATURES, HIDDEN, 2)))

types = typed_data()
losses = [
    losses_in_batches(data, make(EXACT["attention by hand"])),
    losses_in_batches(data, make(lambda: pyg.GCN(FEATURES, HIDDEN, 2, CLASSES, norm="batch_norm"))),
    losses_in_batches(
        data, make(EXACT["GAT"]), loss=lambda out, y: F.cross_entropy(out, y, reduction="none").cumsum(0).mean()
    ),
    losses_in_batches(types, typed(lambda: pyg.to_hetero(Sage(dropout=0.3), types.metadata()))),
    losses_in_batches(types, typed(lambda: Mixed(types.edge_types))),
]
if graft.rank() == 0:
    np.save(f"losses-{graft.size()}", losses)
