"""Models as people write them for PyG, and comparing them in Graft with plain PyG."""

import copy
import itertools
import random

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import (
    add_self_loops,
    degree,
    dropout_edge,
    remove_self_loops,
    scatter,
    softmax,
    to_undirected,
)

import graft

FEATURES, HIDDEN, CLASSES = 13, 12, 5


def pyg_data(graph):
    """Without its repeated edges."""
    data = Data(**{name: torch.as_tensor(array) for name, array in graph.items()})
    data.edge_index, first = data.edge_index.unique(dim=1, return_inverse=True)
    for name in graph.keys() & {"edge_weight", "edge_attr"}:
        data[name] = torch.zeros(data.edge_index.size(1), *data[name].shape[1:]).index_put((first,), data[name])
    return data


class Net(nn.Module):
    """`run(net, x, edge_index, edge_weight)` with the named parts."""

    def __init__(self, run, **parts):
        super().__init__()
        self.run = run
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x, edge_index, edge_weight=None):
        return self.run(self, x, edge_index, edge_weight)


def twice(make, weighted=False):
    """Two such layers between linear ones, with a residual link."""

    def run(net, x, edges, weights):
        h = net.first(x)
        for conv in net.convs:
            h = h + conv(h, edges, *([weights] if weighted else [])).tanh()
        return net.last(h)

    return lambda: Net(
        run, first=nn.Linear(FEATURES, HIDDEN), convs=nn.ModuleList([make(), make()]), last=nn.Linear(HIDDEN, CLASSES)
    )


def after_a_layer(change, **parts):
    """`change(net, h, edge_index)` between a convolution and a linear layer."""
    return lambda: Net(
        lambda net, x, edges, _: net.last(change(net, net.conv(x, edges), edges)),
        conv=pyg.SAGEConv(FEATURES, HIDDEN),
        last=nn.Linear(HIDDEN, CLASSES),
        **{name: make() for name, make in parts.items()},
    )


def mlp(inputs=HIDDEN, **options):
    return pyg.MLP([inputs, HIDDEN, HIDDEN], act="tanh", **{"norm": None} | options)


class GatedDifference(pyg.MessagePassing):
    def __init__(self, aggr="mean", **options):
        super().__init__(aggr=aggr, **options)
        self.gate = nn.Linear(2 * HIDDEN, 1)

    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j):
        return self.gate(torch.cat([x_i, x_j], 1)).sigmoid() * (x_j - x_i)

    def update(self, inputs, x):
        return inputs + x.roll(1, dims=1)


class OwnDegrees(pyg.MessagePassing):
    """It normalises by degrees that it counts itself, and adds self loops even to vertices that have one."""

    def __init__(self, side):
        super().__init__(aggr="add")
        self.side, self.lin = side, nn.Linear(HIDDEN, HIDDEN)

    def forward(self, x, edge_index):
        edge_index, _ = add_self_loops(edge_index, num_nodes=x.size(0))
        row, col = edge_index
        scale = degree(edge_index[self.side], x.size(0), dtype=x.dtype).pow(-0.5)
        scale[scale == float("inf")] = 0
        return self.propagate(edge_index, x=self.lin(x), norm=scale[row] * scale[col])

    def message(self, x_j, norm):
        return norm.view(-1, 1) * x_j


class TakesData(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = pyg.GCNConv(-1, HIDDEN, cached=True), pyg.GCNConv(HIDDEN, CLASSES, cached=True)

    def forward(self, data):
        x = F.relu(self.conv1(data.x, data.edge_index, data.edge_weight), inplace=True)
        return F.log_softmax(self.conv2(x, data.edge_index, data.edge_weight), dim=1)


def attention_by_hand(net, h, edges):
    source, target = remove_self_loops(edges)[0]
    attention = softmax((h[source] * h[target]).sum(1), target)
    out = torch.zeros(len(h), HIDDEN)
    out.index_add_(0, target, attention[:, None] * h[source])
    return out


def in_place(net, h, edges):
    h = h * 1
    h += 1
    h[:, 0] = h[:, 1]
    h[h > 2] = 0
    return h.mul_(0.5).view(h.size(0), 2, -1).flip(1).reshape(len(h), -1)


def unguarded_degrees(net, h, edges):
    """Infinite for vertices without edges, which no edge reads."""
    out, into = (degree(ends, h.size(0)).pow(-0.5) for ends in edges)
    return scatter((out[edges[0]] * into[edges[1]]).view(-1, 1) * h[edges[0]], edges[1], 0, h.size(0))


def warms_up(net, h, edges):
    net.passes = getattr(net, "passes", 0) + net.training
    return h * net.passes


def keeps_activations(net, h, edges):
    net.kept["h"] = h
    return torch.cat([h.mean(axis=1, keepdims=True), h[:, 1:] - torch.mean(input=h, dim=0)[1:]], axis=1)


def branches(net, x, edges, weights):
    parts = [net.gcn(x, edges), net.sage(x, edges), net.gat(x, edges), x]
    return net.last(torch.cat([*parts, net.deep(parts[1].relu(), edges)], dim=-1))


def tied():
    model = twice(lambda: pyg.SAGEConv(HIDDEN, HIDDEN))()
    model.convs[1].lin_l = model.convs[0].lin_l
    model.first.bias.requires_grad_(False)
    return model


def ready_made(kind, **options):
    return lambda: kind(FEATURES, HIDDEN, 3, CLASSES, **options)


H = HIDDEN
EXACT = {
    "GCN": ready_made(pyg.GCN),
    "GCN with batch norm and JK": ready_made(pyg.GCN, norm="batch_norm", jk="cat", bias=False),
    "GraphSAGE": ready_made(pyg.GraphSAGE),
    "GraphSAGE with layer norm and an LSTM": ready_made(pyg.GraphSAGE, norm="layer_norm", jk="lstm"),
    "GAT": ready_made(pyg.GAT, heads=3, jk="max"),
    "GIN": ready_made(pyg.GIN, train_eps=True),
    "MLP": lambda: pyg.MLP([FEATURES, HIDDEN, CLASSES], norm=None),
    "GCNConv without weights": twice(lambda: pyg.GCNConv(H, H)),
    "GCNConv, improved": twice(lambda: pyg.GCNConv(H, H, improved=True), True),
    "GCNConv without loops": twice(lambda: pyg.GCNConv(H, H, add_self_loops=False), True),
    "SAGEConv, max": twice(lambda: pyg.SAGEConv(H, H, aggr="max", project=True, normalize=True)),
    "SAGEConv, several": twice(lambda: pyg.SAGEConv(H, H, aggr=["sum", "min", "softmax"])),
    "GATConv": twice(lambda: pyg.GATConv(H, H, heads=2, concat=False, residual=True, edge_dim=1), True),
    "GATv2Conv": twice(lambda: pyg.GATv2Conv(H, H // 2, heads=2)),
    "GINConv": twice(lambda: pyg.GINConv(mlp(), eps=0.3)),
    "GraphConv": twice(lambda: pyg.GraphConv(H, H, aggr="mean"), True),
    "TransformerConv": twice(lambda: pyg.TransformerConv(H, H // 3, heads=3, beta=True)),
    "EdgeConv": twice(lambda: pyg.EdgeConv(mlp(2 * H, norm="batch_norm", bias=False))),
    "ResGatedGraphConv": twice(lambda: pyg.ResGatedGraphConv(H, H)),
    "APPNP": twice(lambda: pyg.APPNP(K=3, alpha=0.1), True),
    "SGConv": lambda: pyg.SGConv(FEATURES, CLASSES, K=2, cached=True),
    "GCN2Conv": after_a_layer(lambda net, h, edges: net.b(h.relu(), h, edges), b=lambda: pyg.GCN2Conv(H, 0.1, 0.5, 1)),
    "LGConv": twice(pyg.LGConv, True),
    "TAGConv": twice(lambda: pyg.TAGConv(H, H, K=2)),
    "a MessagePassing of one's own": twice(GatedDifference),
    "its own in-degrees": twice(lambda: OwnDegrees(1)),
    "its own out-degrees": twice(lambda: OwnDegrees(0)),
    "degrees of 0": after_a_layer(unguarded_degrees),
    "a warm-up": after_a_layer(warms_up),
    "kept activations": after_a_layer(keeps_activations, kept=dict),
    "other norms": after_a_layer(
        lambda net, h, _: net.b(h.tanh()) + F.normalize(h, dim=0) + h / h.norm(), b=lambda: pyg.InstanceNorm(H)
    ),
    "attention by hand": after_a_layer(attention_by_hand),
    "changes in place": after_a_layer(in_place),
    "statistics": after_a_layer(lambda net, h, _: (h - h.mean(0)) / h.std(dim=0) + h.sum() / h.size(0) / 100),
    "GraphNorm and PairNorm": after_a_layer(
        lambda net, h, _: net.b(net.a(h)), a=pyg.PairNorm, b=lambda: pyg.GraphNorm(H)
    ),
    "a mean of the layers": after_a_layer(lambda net, h, _: torch.stack([h, h.sin()]).mean(0)),
    "forward(data)": TakesData,
    "shared and frozen weights": tied,
    "Sequential": lambda: pyg.Sequential(
        "x, edge_index",
        [
            (pyg.GCNConv(FEATURES, H), "x, edge_index -> x"),
            nn.ReLU(inplace=True),
            nn.LayerNorm(H),
            nn.Linear(H, CLASSES),
        ],
    ),
    "branches": lambda: Net(
        branches,
        gcn=pyg.GCNConv(FEATURES, H),
        sage=pyg.SAGEConv(FEATURES, H),
        gat=pyg.GATConv(FEATURES, H),
        deep=pyg.GCNConv(H, H),
        last=nn.Linear(4 * H + FEATURES, CLASSES + 2),
    ),
    "a row for each vertex": lambda: Net(
        lambda net, x, edges, _: net.conv(net.rows.weight, edges) + net.lin(x) + net.rows.weight[:, :CLASSES],
        rows=nn.Embedding(300, H),
        conv=pyg.GCNConv(H, CLASSES),
        lin=nn.Linear(FEATURES, CLASSES),
    ),
    "learned weights on the edges": after_a_layer(
        lambda net, h, edges: net.b(h, edges, (h[edges[0]] * h[edges[1]]).sum(1).sigmoid()), b=lambda: pyg.GCNConv(H, H)
    ),
}


class OnEdges(nn.Module):
    def __init__(self, make):
        super().__init__()
        self.first, self.last = nn.Linear(FEATURES, H), nn.Linear(H, CLASSES)
        self.convs = nn.ModuleList([make(), make()])

    def forward(self, x, edge_index, edge_attr):
        h = self.first(x)
        for conv in self.convs:
            h = conv(h, edge_index, edge_attr).tanh()
        return self.last(h)


# For edges with three features.
WITH_EDGE_ATTR = {
    "GATv2Conv": lambda: OnEdges(lambda: pyg.GATv2Conv(H, H // 2, heads=2, edge_dim=3)),
    "GINEConv": lambda: OnEdges(lambda: pyg.GINEConv(mlp(), edge_dim=3)),
    "TransformerConv": lambda: OnEdges(lambda: pyg.TransformerConv(H, H, edge_dim=3)),
    "NNConv": lambda: OnEdges(lambda: pyg.NNConv(H, H, nn.Linear(3, H * H), aggr="mean")),
}

WITH_CHANCE = {
    "GCN": ready_made(pyg.GCN, dropout=0.4),
    "GAT": ready_made(pyg.GAT, dropout=0.4, heads=2),
    "APPNP": twice(lambda: pyg.APPNP(K=2, alpha=0.1, dropout=0.3)),
    "dropped edges": after_a_layer(
        lambda net, h, edges: net.b(h, dropout_edge(edges, 0.3, training=net.training)[0]),
        b=lambda: pyg.GATConv(H, H, dropout=0.2),
    ),
    "masks by hand": after_a_layer(lambda net, h, _: h * torch.bernoulli(h * 0 + 0.5) if net.training else h),
    "noise": after_a_layer(lambda net, h, _: h + torch.randn_like(h) * net.training),
    "dropout on a weight": after_a_layer(
        lambda net, h, _: h @ F.dropout(net.b.weight, 0.5, net.training), b=lambda: nn.Linear(H, H)
    ),
}


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(context, h):
        return h.view_as(h)

    @staticmethod
    def backward(context, gradient):
        return -gradient


def with_a_hook():
    model = EXACT["GCN"]()
    model.convs[0].bias.register_hook(lambda gradient: gradient.clamp(-0.01, 0.01))
    return model


PASSES = itertools.count(1)


def through_a_view(net, h, edges):
    h = h * 1
    h[:, :2].mul_(2)
    return h


# With a part of the reason.
REFUSED = {
    "permutes rows": (after_a_layer(lambda net, h, _: h[torch.arange(len(h)).flip(0)]), "`getitem`"),
    "reads one row": (after_a_layer(lambda net, h, _: h - h[0]), "`getitem`"),
    "takes the first rows": (after_a_layer(lambda net, h, _: h - h[:50].mean(0)), "by their number"),
    "sets the first rows": (after_a_layer(lambda net, h, _: h.clone().__setitem__(slice(50), 0) or h), "their number"),
    "masks rows": (after_a_layer(lambda net, h, _: h - h[h[:, 0] > 0].sum(0)), "by a mask"),
    "sorts rows": (after_a_layer(lambda net, h, _: h.sort(dim=0).values), "`sort`"),
    "adds up along rows": (after_a_layer(lambda net, h, _: h.cumsum(0)), "`cumsum`"),
    "rolls rows": (after_a_layer(lambda net, h, _: h.roll(1, 0)), "`roll`"),
    "softmax over rows": (after_a_layer(lambda net, h, _: h.softmax(0)), "`softmax`"),
    "highest of all rows": (after_a_layer(lambda net, h, _: h / h.max()), "`max`"),
    "all pairs": (after_a_layer(lambda net, h, _: (h @ h.t()) @ h), "`matmul`"),
    "rows as a sequence": (after_a_layer(lambda net, h, _: net.b(h)[0], b=lambda: nn.GRU(H, H)), "GRU at 'b'"),
    "NumPy": (after_a_layer(lambda net, h, _: h * h.detach().numpy().mean()), "`numpy`"),
    "against the edges": (twice(lambda: GatedDifference(flow="target_to_source")), "GatedDifference at 'convs.0'"),
    "scatters to sources": (after_a_layer(lambda net, h, e: scatter(h[e[1]], e[0], 0, h.size(0))), "sources"),
    "orders neighbours": (twice(lambda: pyg.SAGEConv(H, H, aggr="median")), "SAGEConv at 'convs.0'"),
    "caches what it trains": (twice(lambda: pyg.SGConv(H, H, cached=True)), "cached=False"),
    "its own gradient": (after_a_layer(lambda net, h, _: Reversal.apply(h)), "autograd.Function"),
    "changes a view": (after_a_layer(through_a_view), "through a view"),
    "counts its passes": (after_a_layer(lambda net, h, _: h * (1 + next(PASSES) % 7)), "from plain PyG"),
    "Python's chance": (after_a_layer(lambda net, h, _: h * random.random()), "generator"),
    "stochastic depth": (after_a_layer(lambda net, h, _: h if torch.rand(1) < 0.5 else h * 2), "random draw"),
    "a hook": (with_a_hook, "'convs.0.bias' has a hook"),
    "a width from the values": (
        after_a_layer(lambda net, h, _: h * F.one_hot((h[:, 0] > 0).long())[:, :1]),
        "num_classes",
    ),
    "renormalises rows": (
        after_a_layer(lambda net, h, _: h + net.b(torch.arange(h.size(0))), b=lambda: nn.Embedding(300, H, max_norm=1)),
        "`embedding` is not known",
    ),
}


def make(factory):
    torch.manual_seed(1)
    return factory()


def plain_scores(model, data):
    if isinstance(model, TakesData):
        return model(data)
    if isinstance(model, OnEdges):
        return model(data.x, data.edge_index, data.edge_attr)
    if isinstance(model, pyg.MLP):
        return model(data.x)
    return model(data.x, data.edge_index, *([] if isinstance(model, pyg.Sequential) else [data.edge_weight]))


def expect_close(actual, expected, what):
    error, size = (actual - expected).abs().max().item(), expected.abs().max().item()
    assert error <= 1e-4 * max(size, 1e-2), f"{what} differ by {error}, at a size of {size}"


def expect_as_in_pyg(model, data, overrides):
    """Losses and gradients over two steps, and then the logits. Collective."""
    with graft.Session(data, model, overrides) as session:
        twin = copy.deepcopy(model)
        optimizers = [torch.optim.SGD(one.parameters(), lr=0.05) for one in (model, twin)]
        for _ in range(2):
            out = session.train_pass()
            own = F.cross_entropy(out.scores[out.train_mask], out.labels[out.train_mask], reduction="sum")
            session.backward(own / session.train_size)
            twin.train().zero_grad()
            loss = F.cross_entropy(plain_scores(twin, data)[data.train_mask], data.y[data.train_mask])
            loss.backward()

            expect_close(torch.tensor(session.sum(own) / session.train_size), loss, "the losses")
            for (name, parameter), other in zip(model.named_parameters(), twin.parameters(), strict=True):
                assert (parameter.grad is None) == (other.grad is None), name
                if other.grad is not None:
                    expect_close(parameter.grad, other.grad, f"the gradients of {name}")
            for optimizer in optimizers:
                optimizer.step()

    logits = graft.predict(data, model, overrides)
    assert (logits is None) == (graft.rank() > 0)
    if logits is not None:
        expect_close(logits, plain_scores(twin.eval(), data), "the logits")


KEYS = {"train.epochs": 3, "threads": 1}


def small_graph(vertices=100):
    """Undirected, without self loops, and with 8 features and 4 classes."""
    generator, part = torch.Generator().manual_seed(0), torch.arange(vertices) % 3
    y = torch.randint(4, (vertices,), generator=generator)
    edges = to_undirected(remove_self_loops(torch.randint(vertices, (2, 2 * vertices), generator=generator))[0])
    x = torch.rand(vertices, 8, generator=generator) + F.one_hot(y, 8)
    return Data(x=x, edge_index=edges, y=y, train_mask=part == 0, val_mask=part == 1, test_mask=part == 2)


class Between(nn.Module):
    """For `small_graph`: `change(net, h)` between two convolutions."""

    def __init__(self, change=lambda net, h: h, **parts):
        super().__init__()
        self.change, self.first, self.last = change, pyg.GCNConv(8, 16), pyg.GCNConv(16, 4)
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x, edge_index):
        return self.last(self.change(self, self.first(x, edge_index).relu()), edge_index)


def sgd(model):
    return torch.optim.SGD(model.parameters(), lr=0.1)


def expect_losses(data, model, call=None, keys=None, *, loss=None, optimizers=None, twin=None, before_epoch=id):
    """Those of a plain loop, in which `call(model)` gives the scores. Collective."""
    call, optimizers = call or (lambda own: own(data.x, data.edge_index)), optimizers or (lambda own: [sgd(own)])
    twin, expected = twin or copy.deepcopy(model), []
    labelled, of_twin = next(store for store in data.node_stores if "y" in store), optimizers(twin)
    with torch.random.fork_rng():
        for epoch in range(KEYS["train.epochs"]):
            before_epoch(epoch)
            twin.zero_grad()
            value = (loss or F.cross_entropy)(call(twin)[labelled.train_mask], labelled.y[labelled.train_mask])
            value.backward()
            expected.append(value.item())
            for optimizer in of_twin:
                optimizer.step()

    before_epoch(0)
    options = {"loss": loss, "optimizer": optimizers(model), "on_epoch": lambda line: before_epoch(line["epoch"])}
    run = graft.train(data, model, KEYS | (keys or {}), progress=False, **options)
    torch.testing.assert_close([line["loss"] for line in run.metrics], expected, rtol=1e-4, atol=1e-6)
    return run
