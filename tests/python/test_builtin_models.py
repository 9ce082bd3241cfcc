"""The further built-in models, the options of a stack, and the optimizers compute what PyG and PyTorch do."""

import json

import numpy as np
import pytest
import torch
from reference import check_against, pyg_model, tensors
from support import random_graph, with_edge_features, with_weights
from torch_geometric.nn import APPNP, MLP, GCN2Conv, GCNConv


def check(space, model, *overrides, ranks=(3,), **training):
    return check_against(model, space, tensors(space.graph), ["model.hidden=24", *overrides], ranks, **training)


def stack(space, kind, **options):
    return pyg_model(kind, tensors(space.graph), 24, **options)


@pytest.mark.parametrize(("edge_features", "norm"), [(0, None), (3, None), (1, "batch")])
def test_gatv2(space, edge_features, norm):
    if edge_features:
        space.use(with_edge_features(space.graph, edge_features))
    model = stack(space, "gat", v2=True, heads=2, edge_dim=edge_features or None, norm=norm)
    keys = ["model.type=gatv2", "model.heads=2", f"model.norm={norm or 'none'}"]
    runs = check(space, model, *keys, ranks=[1, 5] if edge_features == 3 else [3])
    assert sum(rank["replicas"] for rank in runs[-1].summary["ranks"]) > 0


def test_a_model_that_ignores_the_edges_features_says_so_and_its_weights_need_none(space):
    plain = space.train()
    space.use(with_edge_features(space.graph))
    run = space.train()
    assert run.losses == plain.losses
    assert "this model does not use them" in run.stderr

    attention = space.train("model.type=gatv2")
    (space.folder / "graph" / "edge_attr.npy").unlink()
    assert len(space.predict(run.weights).logits) == 300
    assert "the weights were trained on 3" in space.refusal(f"model.init_from={attention.weights}", ranks=2)


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        ("sage", "aggr", "max"),
        ("sage", "aggr", "sum"),
        ("gcn", "jk", "cat"),
        ("sage", "jk", "max"),
        ("gin", "jk", "last"),
    ],
)
def test_options_of_pygs_classes(space, kind, option, value):
    check(space, stack(space, kind, **{option: value}), f"model.type={kind}", f"model.{option}={value}")


class Decoupled(MLP):
    def __init__(self, features, hops, norm):
        torch.manual_seed(0)
        super().__init__([features, 24, 24, 5], norm=norm)
        self.hops = APPNP(hops, 0.2) if hops else None

    def forward(self, x, edge_index, edge_weight=None):
        scores = super().forward(x)
        return self.hops(scores, edge_index, edge_weight) if self.hops else scores


@pytest.mark.parametrize(
    ("hops", "norm", "density"), [(0, None, 0.05), (0, "batch", 1), (4, None, 0.05), (2, "batch", 1)]
)
def test_mlp_and_appnp(space, hops, norm, density):
    space.use(with_weights(random_graph(features=60, density=density)))
    keys = ["model.type=appnp", f"model.hops={hops}", "model.alpha=0.2"] if hops else ["model.type=mlp"]
    check(space, Decoupled(60, hops, norm), *keys, f"model.norm={norm or 'none'}")


def test_an_mlp_sends_no_rows(space):
    space.graft("partition", space.config, "--out", "plan", space.cluster(3), "model.type=mlp")
    ranks = json.loads((space.folder / "plan" / "plan.json").read_text())["ranks"]
    assert {size for rank in ranks for _, size in rank["row_bytes_to"]} == {0}


def linear_layers(*widths):
    return torch.nn.ModuleList(map(torch.nn.Linear, widths, widths[1:]))


class Gcnii(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.lins = linear_layers(13, 24, 5)
        self.convs = torch.nn.ModuleList(GCN2Conv(24, 0.2, 0.7, layer) for layer in (1, 2, 3))

    def forward(self, x, edge_index):
        x = initial = self.lins[0](x).relu()
        for conv in self.convs:
            x = conv(x, initial, edge_index).relu()
        return self.lins[1](x)


def test_gcnii(space):
    check(space, Gcnii(), "model.type=gcnii", "model.alpha=0.2", "model.theta=0.7", ranks=[1, 3])


class Surrounded(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.pre, self.skips, self.post = (
            linear_layers(13, 24, 24),
            linear_layers(24, 24, 24, 24),
            linear_layers(24, 24, 5),
        )
        self.convs = torch.nn.ModuleList(GCNConv(24, 24) for _ in range(3))

    def forward(self, x, edge_index):
        for linear in self.pre:
            x = linear(x).relu()
        for conv, skip in zip(self.convs, self.skips, strict=True):
            x = (conv(x, edge_index) + skip(x)).relu() + x
        return self.post[1](self.post[0](x).relu())


def test_linear_layers_before_beside_and_after(space):
    keys = ["model.pre_layers=2", "model.post_layers=2", "model.linear_residual=true", "model.residual=true"]
    check(space, Surrounded(), *keys, ranks=[1, 3])


def test_adamw_and_clipping(space):
    keys = ["train.optimizer=adamw", "train.clip_grad_norm=0.01"]
    check(space, stack(space, "gcn"), *keys, ranks=[1, 3], weight_decay=2.0, kind=torch.optim.AdamW, clip=0.01)
    check(space, stack(space, "gcn"), keys[1], ranks=[1], weight_decay=1e-3, clip=0.01)


@pytest.mark.parametrize("kind", ["gatv2", "appnp", "gcnii", "mlp"])
def test_dropout_and_a_break_change_nothing(space, kind):
    space.use(with_edge_features(space.graph))
    keys = [
        f"model.type={kind}",
        "model.hops=3",
        "model.input_dropout=0.2",
        "train.optimizer=adamw",
        "train.weight_decay=1",
    ]
    broken = space.train(*keys, "train.epochs=4", "train.checkpoint_every=4", ranks=3)
    space.train(*keys, f"output={broken.folder}", "train.resume=true")
    np.testing.assert_allclose(broken.losses, space.train(*keys).losses, rtol=1e-3)
