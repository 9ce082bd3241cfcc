"""Dated labels and labelled pairs with PyG's models, beside plain PyG on what each label may see.

Run it on any ranks, with the override that names their cluster and the models of pyg_models to try.
"""

import copy
import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from pyg_models import CLASSES, EXACT, FEATURES, HIDDEN, WITH_EDGE_ATTR, expect_close, make, plain_scores, pyg, pyg_data
from shop import write_tables
from support import random_graph, with_edge_features, with_weights
from torch_geometric.data import Data, HeteroData

import graft

plan = [sys.argv[1], "plan.drop_ranks=false"]
generator = torch.Generator().manual_seed(0)
still = pyg_data(with_edge_features(with_weights(random_graph(vertices=120))))


def draw(high, *shape):
    return torch.randint(high, shape, generator=generator)


def dated_graph():
    """A third of the edges are listed again later, with other weights and features. No loop is."""
    again = (still.edge_index[0] != still.edge_index[1]).nonzero().flatten()[::3]
    times = draw(10, still.num_edges)
    return Data(
        x=still.x,
        edge_index=torch.cat([still.edge_index, still.edge_index[:, again]], 1),
        edge_weight=torch.cat([still.edge_weight, 1 + still.edge_weight[again]]),
        edge_attr=torch.cat([still.edge_attr, -still.edge_attr[again]]),
        edge_time=torch.cat([times, times[again] + 2]),
        label_index=torch.arange(120).repeat(3),
        label_time=torch.tensor([3, 6, 11]).repeat_interleave(120),
        y=draw(CLASSES, 360),
    )


def snapshot(data, time):
    there = data.edge_time <= time
    values = {name: data[name][there] for name in ("edge_weight", "edge_attr")}
    return Data(x=data.x, edge_index=data.edge_index[:, there], **values)


def expect_snapshots(name):
    model, data = make((WITH_EDGE_ATTR | EXACT)[name]).eval(), dated_graph()
    expected = torch.cat([plain_scores(model, snapshot(data, time)) for time in (3, 6, 11)]).detach()
    scores = graft.predict(data, model, plan)
    with graft.Predictor(data, model, plan) as predictor:
        few, latest = predictor([7, 3], time=6), predictor()
    if graft.rank() == 0:
        expect_close(scores, expected, name)
        expect_close(few, expected[[127, 123]], name)
        expect_close(latest, expected[240:], name)


def gradients_of(model):
    return torch.cat([one.grad.flatten() for one in model.parameters() if one.grad is not None])


def expect_gradients_over_two_times():
    model, data = make(EXACT["GCN"]), dated_graph()
    data.train_mask, data.val_mask = data.label_time < 11, data.label_time == 11
    plain = copy.deepcopy(model)
    with graft.Session(data, model, [*plan, "train.batch_size=0"]) as session:
        out = session.train_pass()
        session.backward(F.cross_entropy(out.scores, out.labels, reduction="sum") / session.batch_size)
        scores = torch.cat([plain_scores(plain, snapshot(data, time)) for time in (3, 6)])
        F.cross_entropy(scores, data.y[:240]).backward()
        expect_close(gradients_of(model), gradients_of(plain), "the gradients")


class Rater(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = pyg.GraphConv(FEATURES, HIDDEN), torch.nn.Linear(2 * HIDDEN, 3)

    def forward(self, x, edge_index, edge_weight=None):
        return self.conv(x, edge_index, edge_weight).tanh()

    def decode(self, z, edge_label_index):
        return self.head(torch.cat([z[edge_label_index[0]], z[edge_label_index[1]]], 1))


def without_pairs(data, pairs):
    keys = data.edge_index[0] * 120 + data.edge_index[1]
    stays = ~torch.isin(keys, torch.cat([pairs[0] * 120 + pairs[1], pairs[1] * 120 + pairs[0]]))
    return Data(x=data.x, edge_index=data.edge_index[:, stays], edge_weight=data.edge_weight[stays])


def gathered(session, pairs):
    """Those of all ranks."""
    np.save(f"pairs-{session.rank}", pairs.numpy())
    session.sum(0)  # which waits for all
    every = np.concatenate([np.load(f"pairs-{rank}.npy") for rank in range(session.size)])
    session.sum(0)
    return torch.from_numpy(every)


def expect_labelled_pairs():
    edges = still.edge_index[:, still.edge_index[0] < still.edge_index[1]]
    labels, parts = draw(3, edges.size(1)), draw(4, edges.size(1))
    data = Data(x=still.x, edge_index=edges, edge_label=labels, edge_weight=labels.float())
    data.train_mask, data.val_mask, data.test_mask = parts > 1, parts == 1, parts == 0
    model, known = make(Rater), without_pairs(data, edges[:, parts < 2])
    with graft.Session(data, model, [*plan, "train.batch_size=25"]) as session:
        out = session.train_pass()
        batch = gathered(session, out.vertices)
        assert len(batch) == session.batch_size == 25
        for rows, seen in ((out, without_pairs(known, batch.T)), (session.evaluation_pass(), known)):
            expected = model.decode(model(seen.x, seen.edge_index, seen.edge_weight), rows.vertices.T)
            torch.testing.assert_close(rows.scores, expected, atol=1e-4, rtol=1e-3)


def expect_ratings_of_a_hetero_data():
    data, tastes = HeteroData(), torch.randn(60, 1, generator=generator)
    data["user"].x, data["film"].num_nodes = tastes, 20
    pairs = torch.stack([draw(60, 500), draw(20, 500)]).unique(dim=1)
    data["user", "rates", "film"].edge_index = pairs
    data["film", "rated_by", "user"].edge_index = pairs.flip(0)
    data["user", "rates", "film"].edge_label_index = pairs
    data["user", "rates", "film"].edge_label = 3.1 + tastes[pairs[0], 0]
    keys = [*plan, "train.epochs=15", "model.dropout=0", "train.metrics=mae"]
    assert graft.train(data, overrides=keys, progress=False).summary["test_mae"] < 0.3
    data["user", "rates", "film"].edge_label_time = data["user", "rates", "film"].time = draw(12, pairs.size(1))
    data["film", "rated_by", "user"].time = data["user", "rates", "film"].time
    assert graft.train(data, overrides=keys, loss=F.l1_loss, progress=False).summary["test_mae"] < 0.4


def expect_links_to_see_earlier_edges():
    edges = still.edge_index[:, still.edge_index[0] < still.edge_index[1]]
    edges = torch.cat([edges, edges[:, :40]], 1)
    times = torch.randperm(edges.size(1), generator=generator)
    folder = Path(f"links-{graft.rank()}")
    write_tables(folder, {"nodes.csv": [{"id": number} for number in range(120)]})
    rows = [
        {"source": one, "target": other, "time": time}
        for one, other, time in zip(*edges.tolist(), times.tolist(), strict=True)
    ]
    np.save(write_tables(folder, {"edges.csv": rows}) / "features.npy", still.x.numpy())
    model = make(EXACT["GCN"])
    with graft.Session(
        folder, model, [*plan, "dataset.task=link", "dataset.split.train=0.8", "dataset.split.val=0.1"]
    ) as session:
        trained = times < times.sort().values[round(0.8 * len(times))]
        last_times = {
            pair: time
            for time, pair in sorted(zip(times[trained].tolist(), map(tuple, edges.T[trained].tolist()), strict=True))
        }
        for _ in range(3):
            out = session.train_pass()
            batch = gathered(session, out.vertices[out.labels.flatten() == 1])
            seen = edges[:, times < min(last_times[tuple(pair)] for pair in batch.tolist())]
            z = model(still.x, torch.cat([seen, seen.flip(0)], 1).unique(dim=1))
            expected = (z[out.vertices[:, 0]] * z[out.vertices[:, 1]]).sum(1)
            torch.testing.assert_close(out.scores.flatten(), expected, atol=1e-4, rtol=1e-3)


for name in sys.argv[2:]:
    expect_snapshots(name)
expect_gradients_over_two_times()
expect_labelled_pairs()
expect_links_to_see_earlier_edges()
expect_ratings_of_a_hetero_data()
