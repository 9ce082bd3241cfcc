"""Whatever a user's module, loss or optimizer does has plain PyG's result, or one refusal whose remedy works."""

import copy
import importlib
import sys
import threading

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from pyg_models import KEYS, Between, expect_losses, sgd, small_graph
from support import ROOT
from test_package_inputs import LINK, calling, refusal, weighted
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_geometric import nn as pyg
from torch_geometric.data import Data

import graft

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    return small_graph()


# What a model does.


def counting(count):
    return lambda net, h: h * (1 + count(net) / 4) if net.training else h


class Clock:
    time = 0

    def tick(self):
        self.time += 1
        return self.time


def keeps_first(net, h):
    net.kept = h.detach().mean(0) if net.kept is None else net.kept
    return h - net.kept


@pytest.mark.parametrize(
    "count",
    [
        lambda net: net.unsaved.add_(1),
        lambda net: net.tensor.add_(1),
        lambda net: setattr(net, "tensor", net.tensor + 1) or net.tensor,
        lambda net: net.nested["tensors"][0].add_(1),
        lambda net: net.history.append(0) or len(net.history),
        lambda net: net.nested["tensors"].append(0) or len(net.nested["tensors"]),
        lambda net: net.clock.tick(),
        lambda net: float(np.add(net.array, 1, out=net.array)[0]),
    ],
)
def test_traced_passes_leave_no_state(data, count):
    model = Between(counting(count), tensor=torch.zeros(()), nested={"tensors": [torch.zeros(())]})
    model.history, model.array, model.clock = [], np.zeros(1), Clock()
    model.register_buffer("unsaved", torch.zeros(()), persistent=False)
    expect_losses(data, model)


def test_sizing_lazy_layers_leaves_no_state(data):
    model = Between(keeps_first, kept=None, first=pyg.GCNConv(-1, 16))
    assert "passes differ" in refusal(data, model)
    assert model.kept is None


def test_passes_that_change_are_refused(data):
    model = Between(lambda net, h: net.extra(h) if net.late else h, extra=nn.Linear(16, 16), late=False)
    assert "each phase" in refusal(data, model, on_epoch=lambda _: setattr(model, "late", True))
    with graft.Session(data, model, KEYS) as session, pytest.raises(graft.InputError, match="each phase"):
        model.late = False
        session.train_pass()
    expect_losses(data, model)


def checkpointed(block):
    return Between(lambda net, h: checkpoint(net.block, h, use_reentrant=False), block=block)


def test_compiled_and_checkpointed_parts_run_as_written(data):
    for block in (pyg.GraphNorm(16), pyg.PairNorm(), pyg.MLP([16, 16, 16], norm="layer_norm")):
        expect_losses(data, checkpointed(block))
    graft.train(data, checkpointed(pyg.MLP([16, 16, 16], norm=None, dropout=0.5)), KEYS, progress=False)

    model = Between(lambda net, h: net.block(h), block=nn.Tanh())
    plain = copy.deepcopy(model)
    model.block = torch.compile(model.block, backend="eager")
    model.compile(backend="eager")
    torch.testing.assert_close(graft.predict(data, model), plain(data.x, data.edge_index).detach())


def gate(h):
    return h * h.sigmoid()


def test_what_cannot_be_cut_is_refused_with_its_cause(data):
    adjacency, scripted = torch.eye(100).to_sparse(), torch.jit.script(gate)

    def builds_a_matrix(net, x, edge_index):
        return torch.sparse_coo_tensor(edge_index, torch.ones(edge_index.size(1)), (len(x), len(x))) @ x

    for model, reason in (
        (checkpointed(nn.BatchNorm1d(16)), "without the checkpoint"),
        (Between(lambda net, h: scripted(h)), "before torch.jit.script"),
        (Between(lambda net, h: net.adjacency @ h, adjacency=adjacency.to_sparse_csr()), "'adjacency' is a sparse"),
        (Between(lambda net, h: torch.sparse.mm(adjacency, h)), "sparse matrix"),
        (calling(builds_a_matrix), "sparse matrix"),
        (Between(lambda net, h: h.view(-1, 4).tanh().view(-1, 16)), "merges the axis"),
        (calling(lambda net, x: Between.forward(net, x, data.edge_index)), "takes no edge_index"),
        (Between(lock=threading.Lock()), "outside the model"),
    ):
        assert reason in refusal(data, model)


def test_a_script_may_train_while_it_is_imported(data, tmp_path, monkeypatch):
    (tmp_path / "imported.py").write_text(
        "import graft\nfrom pyg_models import KEYS, pyg, small_graph\n"
        "model = pyg.Sequential('x, edge_index', [(pyg.GCNConv(8, 4), 'x, edge_index -> x')])\n"
        "run = graft.train(small_graph(), model, KEYS, progress=False)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert len(importlib.import_module("imported").run.metrics) == KEYS["train.epochs"]


# Link models.


def dot(z, pairs):
    return (z[pairs[0]] * z[pairs[1]]).sum(1)


def link_model(base, *arguments, **methods):
    return type("Own", (base,), methods)(*arguments)


class Doubling(nn.Module):
    def forward(self, z, pairs, sigmoid=True):
        return (2 * dot(z, pairs)).sigmoid() if sigmoid else 2 * dot(z, pairs)


def test_a_link_models_own_methods_are_called(data):
    links = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    negatives = torch.stack([links[0], (links[1] + 7) % 100])
    given = Data(x=data.x, edge_index=data.edge_index, train_edges=links, train_negatives=negatives)
    given.edge_weight = torch.rand(data.num_edges)
    pairs, labels = torch.cat([links, negatives], 1), torch.tensor([1.0, 0]).repeat_interleave(links.size(1))
    plain = data.x, data.edge_index
    for model, arguments, options in (
        (link_model(pyg.GAE, Between(), decode=lambda _, z, pairs: -dot(z, pairs)), plain, {}),
        (pyg.GAE(weighted(), Doubling()), (*plain, given.edge_weight), {"sigmoid": False}),
        (link_model(Between, encode=lambda net, x, adj: net.first(x, adj), decode=staticmethod(dot)), plain, {}),
    ):
        expected = F.binary_cross_entropy_with_logits(model.decode(model.encode(*arguments), pairs, **options), labels)
        assert graft.train(given, model, KEYS, progress=False).metrics[0]["loss"] == pytest.approx(
            expected.item(), 1e-4
        )


def test_a_link_model_is_not_used_in_part(data):
    by_number = link_model(Between, decode=lambda net, z, pairs: dot(z, pairs) + net.bias[pairs[1]])
    by_number.bias = nn.Parameter(torch.zeros(100))
    for model, reason in (
        (link_model(Between, decode=lambda _, z, pairs: dot(z, pairs).sigmoid().view(-1)), "sigmoid"),
        (by_number, "the vertices' numbers"),
        (Between(predictor=nn.Linear(4, 1)), "does not use its 'predictor'"),
        (pyg.VGAE(calling(lambda net, x, edge_index: (Between.forward(net, x, edge_index),) * 2)), "kl_loss"),
    ):
        assert reason in refusal(data, model, LINK)


# Losses and optimizers.


@pytest.mark.parametrize("label_row", [(), (1,)])
@pytest.mark.parametrize("score_row", [(), (1,)])
def test_a_loss_gets_the_shapes_of_a_plain_loop(data, label_row, score_row):
    def loss(scores, y):
        assert (scores.shape[1:], y.shape[1:]) == (score_row, label_row)
        return F.mse_loss(scores.flatten(), y.flatten())

    data.y = data.x[:, 0].view(-1, *label_row)
    model = calling(lambda net, x, edge_index: Between.forward(net, x, edge_index)[:, 0].view(-1, *score_row))
    expect_losses(data, model, loss=loss)
    if label_row != score_row:
        assert "the same shape" in refusal(data, model, loss=F.mse_loss)


def test_classes_keep_their_column(data):
    data.y = data.y.view(-1, 1)
    expect_losses(data, Between(), loss=lambda scores, y: F.cross_entropy(scores, y.squeeze(1)))


def test_several_optimizers_step_and_resume(data):
    def optimizers(model):
        return [sgd(model.first), torch.optim.Adam(model.last.parameters())]

    model = Between()
    whole = expect_losses(data, copy.deepcopy(model), optimizers=optimizers)
    for more in ({"train.epochs": 1}, {"train.resume": True}):
        run = graft.train(data, model, KEYS | {"output": "parts"} | more, optimizer=optimizers(model), progress=False)
    assert run.metrics[-1]["loss"] == whole.metrics[-1]["loss"]
    for wrong in ([], "adam", (sgd(model), torch.optim.lr_scheduler.StepLR(sgd(model), 1))):
        assert "a list of them" in refusal(data, model, optimizer=wrong)
    assert "no gradient" in refusal(data, model, loss=lambda scores, y: scores.detach().sum())
    assert "give a function" in refusal(data, model, loss=nn.CrossEntropyLoss)


def test_losses_state_and_refusals_on_three_ranks(space):
    script = ROOT / "tests" / "python" / "test_package_modules.py"
    tools = f"import runpy, sys; sys.path += {[str(script.parent), str(ROOT / 'tools')]}"
    code = f"{tools}; runpy.run_path({str(script)!r})['on_ranks']({space.cluster(3).partition('=')[2]!r})"
    space.call(["mpirun", "--oversubscribe", "-np", "3", sys.executable, "-c", code])


def on_ranks(cluster):
    data, keys = small_graph(), {"cluster": cluster, "plan.drop_ranks": False}

    def held_everywhere(seed):
        torch.manual_seed(seed)
        model = Between(
            lambda net, h: net.loose[0](h @ net.unsaved + net.tensor) * net.number + torch.from_numpy(net.array),
            tensor=torch.randn(16),
            loose=[nn.Linear(16, 16).requires_grad_(False)],
            number=torch.rand(1).item(),
            array=torch.randn(16).numpy(),
        )
        model.register_buffer("unsaved", torch.randn(16, 16), persistent=False)
        return model

    expect_losses(data, held_everywhere(graft.rank()), keys=keys, twin=held_everywhere(0))

    def weighing_later(epoch):
        weighed.weight = torch.tensor([1.0, 9, 1, 9]) if epoch > 0 else None

    weighed = nn.CrossEntropyLoss()
    for loss in (
        weighed,
        nn.CrossEntropyLoss(ignore_index=2),
        nn.CrossEntropyLoss(reduction="sum", label_smoothing=0.1),
        lambda scores, y: weighed(scores, y),
        lambda scores, y: (F.cross_entropy(scores, y) - 1.38).abs(),
        lambda scores, y: (F.cross_entropy(scores, y, reduction="none") * torch.rand(len(y))).mean(),
    ):
        torch.manual_seed(0)
        expect_losses(data, Between(), keys=keys, loss=loss, before_epoch=weighing_later)

    def keeps_a_penalty(net, h):
        penalties.append(h.square().mean())
        return h

    penalties = []
    penalised = lambda scores, y: F.cross_entropy(scores, y) + penalties[-1]  # noqa: E731
    expect_losses(data, Between(keeps_a_penalty), keys=keys, loss=penalised)

    own = torch.full((4,), 1.0 + graft.rank())
    for model, loss in ((Between(lambda net, h: h * own[0]), None), (Between(), nn.CrossEntropyLoss(own))):
        assert "differs from rank 0's" in refusal(data, model, KEYS | keys, loss=loss)
    model = Between(lambda net, h: net.extra(h) if net.late else h, extra=nn.Linear(16, 16), late=False)
    assert "each phase" in refusal(data, model, KEYS | keys, on_epoch=lambda _: setattr(model, "late", True))
    data.edge_label = data.y
    assert "data.edge_label" in refusal(data if graft.rank() == 0 else None, Between(), KEYS | keys)


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_only_a_parameter_that_is_used_must_be_finite(data, value):
    model = Between(lambda net, h: h * net.scale, scale=nn.Parameter(torch.ones(16)))
    model.idle = nn.Parameter(torch.full((4,), value))
    expect_losses(data, model)
    model.scale.data[3] = value
    with pytest.raises(graft.InputError, match=r"NaN|finite"):
        graft.train(data, model, KEYS)
