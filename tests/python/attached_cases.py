"""What scripts do besides the usual. Each case takes `attach`, and returns figures that must be those of plain PyG."""

import copy
import io
import sys
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
import torch_geometric
import torch_geometric.nn as pyg
import torch_geometric.transforms as T
from support import ROOT
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_geometric.utils import dropout_edge, to_torch_csr_tensor

import graft

sys.path.append(str(ROOT / "tests" / "scripts"))
import _setting as scripts

FEATURES, CLASSES, VERTICES = 12, 4, 150
CASES = {}
DISTRIBUTED = set()  # the cases in which no rank computes all of a line


def case(function):
    CASES[function.__name__] = function
    return function


def distributed(function):
    DISTRIBUTED.add(function.__name__)
    return case(function)


def directed_graph():
    data = scripts.small_graph()
    data.edge_index = data.edge_index[:, torch.arange(data.num_edges) % 3 > 0]
    return data


class Net(nn.Module):
    """`between` gets the net, the hidden rows and the data."""

    def __init__(self, between=None, conv=pyg.GCNConv, **parts):
        super().__init__()
        self.first, self.last, self.between = conv(FEATURES, 8), conv(8, CLASSES), between
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, data):
        h = self.first(data.x, data.edge_index).relu()
        return self.last(self.between(self, h, data) if self.between else h, data.edge_index)


def loss_of(model, data):
    return F.cross_entropy(model(data)[data.train_mask], data.y[data.train_mask])


def train(model, data, loss=loss_of, epochs=3):
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.1), []
    for _ in range(epochs):
        optimizer.zero_grad()
        losses.append(loss(model, data))
        losses[-1].backward()
        optimizer.step()
    return [*losses, *model.state_dict().values()]


def add_model(name, make, make_data=directed_graph, *, is_distributed=True):
    def run(attach):
        data = make_data()
        model = attach(make(), data)
        figures = train(model, data)
        with torch.no_grad():
            return [*figures, model.eval()(data).cpu().numpy()]

    run.__name__ = name
    (distributed if is_distributed else case)(run)


def add_step(name, between, *, is_distributed=True, **makers):
    def make():
        return Net(between, **{part: make_part() for part, make_part in makers.items()})

    add_model(name, make, is_distributed=is_distributed)


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(_, rows):
        return rows.cumsum(0) / 50

    @staticmethod
    def backward(_, gradient):
        return 2 * gradient


class Reversing(torch.autograd.Function):
    @staticmethod
    def forward(_, rows):
        return rows

    @staticmethod
    def backward(_, gradient):
        return -gradient


def change_through_a_view(_, h, data):
    h = h + 1
    h[:, :3].mul_(2)
    h[data.val_mask] = 0
    return h


def keep_the_first_mean(net, h, _):
    if not hasattr(net, "centre"):
        net.centre = h.detach().mean(0)
    return h - net.centre


def with_a_hook(_, h, __):
    if h.requires_grad:
        h.register_hook(lambda gradient: gradient / gradient.norm())
    return h


def sparse_by_hand(_, h, data):
    adjacency = torch.sparse_coo_tensor(data.edge_index, torch.ones(data.num_edges), (VERTICES, VERTICES))
    return torch.sparse.mm(adjacency, h)


def block():
    return nn.Sequential(nn.Linear(8, 8, bias=False), nn.BatchNorm1d(8), nn.Tanh())


GATE = torch.jit.CompilationUnit("def gate(h):\n    return h * h.sigmoid()\n").gate

add_step("maximum_over_rows", lambda _, h, __: h - h.max(0).values / 2 + h.amin(0, keepdim=True) + h.max() / 3)
add_step("product_over_rows", lambda _, h, __: h @ (h.t() @ h.softmax(1)) / VERTICES)
add_step("mean_over_rows", lambda _, h, __: (h - h.mean(0)) / (h.std() + 1))
add_step("kept_statistic", keep_the_first_mean)
add_step("batch_norm", lambda net, h, _: net.block(h), block=block)
add_step("checkpoint", lambda net, h, _: checkpoint(net.lin, h, use_reentrant=False), lin=lambda: nn.Linear(8, 8))
add_step(
    "reentrant_checkpoint", lambda net, h, _: checkpoint(net.lin, h, use_reentrant=True), lin=lambda: nn.Linear(8, 8)
)
add_step("embedding", lambda net, h, _: h + net.rows.weight, rows=lambda: nn.Embedding(VERTICES, 8))
add_step(
    "labels_as_input",
    lambda net, h, data: h + net.rows(data.y) * data.val_mask[:, None],
    rows=lambda: nn.Embedding(4, 8),
)
add_step("flipped_edges", lambda net, h, data: net.back(h, data.edge_index.flip(0)), back=lambda: pyg.GCNConv(8, 8))
add_step(
    "both_directions",
    lambda net, h, data: net.both(h, data.edge_index),
    both=lambda: pyg.DirGNNConv(pyg.SAGEConv(8, 8)),
)
add_step(
    "attention_backwards",
    lambda net, h, data: net.back(h, data.edge_index),
    back=lambda: pyg.GATConv(8, 4, 2, flow="target_to_source"),
)
add_step(
    "learned_edge_weights",
    lambda net, h, data: net.mix(h, data.edge_index, net.weights.sigmoid()),
    mix=pyg.SimpleConv,
    weights=lambda: nn.Parameter(torch.randn(directed_graph().num_edges)),
)
add_step(
    "sparse_buffer",
    lambda net, h, _: torch.sparse.mm(net.adjacency, h),
    adjacency=lambda: to_torch_csr_tensor(directed_graph().edge_index, size=VERTICES),
)
add_step(
    "transformer_for_each_vertex",
    lambda net, h, _: net.layer(torch.stack([h, h.sin(), h * h], 1)).mean(1),
    layer=lambda: nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True),
)
for name, step in {
    "shuffled_rows": lambda _, h, __: h[torch.randperm(h.size(0))],
    "softmax_over_rows": lambda _, h, __: h.softmax(0) * VERTICES,
    "sorted_rows": lambda _, h, __: h + h.sort(0).values,
    "first_rows": lambda _, h, __: h + h[:20].mean(0),
    "through_numpy": lambda _, h, __: h * torch.from_numpy(np.tanh(h.detach().cpu().numpy())),
    "branch_on_a_value": lambda _, h, __: h * 2 if h.sum() > 300 else h / 2,
    "autograd_function": lambda _, h, __: Doubling.apply(h),
    "function_bound_early": lambda _, h, __, apply=Doubling.apply: apply(h),
    "identity_bound_early": lambda _, h, __, apply=Reversing.apply: apply(h),
    "torchscript": lambda _, h, __: GATE(h),
    "double_precision": lambda _, h, __: h.double().sqrt().nan_to_num().float().detach() + h,
    "noise": lambda _, h, __: h + torch.randn_like(h),
    "change_through_a_view": change_through_a_view,
    "gradient_hook": with_a_hook,
    "sparse_by_hand": sparse_by_hand,
    "dropped_edges": lambda _, h, data: pyg.SimpleConv()(h, dropout_edge(data.edge_index, 0.3)[0]),
}.items():
    add_step(name, step, is_distributed=False)
add_step(
    "batch_norm_in_a_checkpoint",
    lambda net, h, _: checkpoint(net.block, h, use_reentrant=False),
    is_distributed=False,
    block=block,
)


def with_repeats():
    data = directed_graph()
    data.edge_index = torch.cat([data.edge_index, data.edge_index[:, :50]], 1)
    return data


add_model("repeated_edges", Net, with_repeats, is_distributed=False)


class Called(nn.Module):
    def __init__(self, inner, *names):
        super().__init__()
        self.inner, self.names = inner, names

    def forward(self, data):
        return self.inner(*(data[name] for name in self.names))


def changed_graph(transform):
    return lambda: transform(directed_graph())


def with_relations(data):
    data.edge_type = data.edge_index.sum(0) % 3
    return data


def with_signed_weights(data):
    data.norm = torch.randn(data.num_edges)
    return data


ON_ADJ_T = changed_graph(T.ToSparseTensor(layout=torch.sparse_csr))
DIFFUSED = changed_graph(T.GDC(sparsification_kwargs={"method": "topk", "k": 8, "dim": 0}))
add_model("sage_on_adj_t", lambda: Called(pyg.GraphSAGE(FEATURES, 8, 2, CLASSES), "x", "adj_t"), ON_ADJ_T)
add_model("gcn_on_adj_t", lambda: Called(pyg.GCN(FEATURES, 8, 2, CLASSES), "x", "adj_t"), ON_ADJ_T)
add_model(
    "weights_in_edge_attr",
    lambda: Called(pyg.GCN(FEATURES, 8, 2, CLASSES, normalize=False), "x", "edge_index", "edge_attr"),
    DIFFUSED,
)
add_model(
    "signed_weights",
    lambda: Called(pyg.GraphConv(FEATURES, CLASSES), "x", "edge_index", "norm"),
    changed_graph(with_signed_weights),
)
add_model(
    "relations",
    lambda: Called(pyg.RGCNConv(FEATURES, CLASSES, 3, num_bases=2), "x", "edge_index", "edge_type"),
    changed_graph(with_relations),
)


@distributed
def weights_of_relations(attach):
    data = scripts.Setting(scripts.small_graph()).typed_data()
    for store in data.edge_stores:
        store.edge_weight = torch.rand(store.num_edges)
    convs = pyg.HeteroConv({relation: pyg.GraphConv((-1, -1), CLASSES) for relation in data.edge_types})
    model, papers = attach(convs, data), data["paper"]

    def loss(model, data):
        scores = model(data.x_dict, data.edge_index_dict, edge_weight_dict=data.edge_weight_dict)["paper"]
        return F.cross_entropy(scores[papers.train_mask], papers.y[papers.train_mask])

    return train(model, data, loss)


@distributed
def light_gcn_embeddings(attach):
    data = scripts.small_graph()
    model = attach(pyg.LightGCN(VERTICES, 8, 2), data)
    return train(model, data, lambda model, data: model.get_embedding(data.edge_index).square().mean())


@case
def light_gcn_ranking(attach):
    data = scripts.small_graph()
    model = attach(pyg.LightGCN(VERTICES, 8, 2), data)

    def loss(model, data):
        pairs = data.edge_index[:, torch.randperm(data.num_edges)[:64]]
        pairs = torch.cat([pairs, torch.stack([pairs[0], torch.randint(VERTICES, (64,))])], 1)
        return model.recommendation_loss(*model(data.edge_index, pairs).chunk(2), node_id=pairs.unique())

    return [*train(model, data, loss), model.recommend(data.edge_index, src_index=torch.arange(5), k=3)]


@distributed
def accumulation_clipping_and_two_optimizers(attach):
    data = directed_graph()
    model, norms = attach(Net(), data), []
    optimizers = torch.optim.SGD(model.first.parameters(), 0.1), torch.optim.Adam(model.last.parameters())
    for _ in range(3):
        for mask in (data.train_mask, data.val_mask):
            F.cross_entropy(model(data)[mask], data.y[mask], label_smoothing=0.1).backward()
        norms.append(nn.utils.clip_grad_norm_(model.parameters(), 0.1))
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    return [*norms, *model.parameters()]


@distributed
def second_phase_with_frozen_and_new_layers(attach):
    data = directed_graph()
    model = attach(Net(extra=nn.Linear(8, 8)), data)
    first = [one.clone() for one in train(model, data)]
    model.first.requires_grad_(False)
    model.between = lambda net, h, _: net.extra(h)
    return [*first, *train(model, data)]


@distributed
def two_backward_passes_and_autograd_grad(attach):
    data = directed_graph()
    model = attach(Net(), data)
    scores = model(data)
    F.cross_entropy(scores[data.train_mask], data.y[data.train_mask]).backward(retain_graph=True)
    gradients = torch.autograd.grad(scores.square().mean(), [*model.parameters()])
    return [*gradients, *(one.grad for one in model.parameters())]


@case
def gradient_of_the_features(attach):
    data = directed_graph()
    model = attach(Net(), data)
    data.x.requires_grad_()
    loss_of(model, data).backward()
    return [data.x.grad]


@case
def scores_are_read_after_the_update(attach):
    data = directed_graph()
    model = attach(Net(), data)
    scores = model(data)
    train(model, data)
    return [scores.tolist(), float(scores[3, 1]), np.asarray(scores.detach()), f"{scores[0, 0]:.2f}" == "x"]


@case
def losses_that_are_no_mean(attach):
    data = directed_graph()

    def loss(model, data):
        scores = model(data)[data.train_mask]
        each = F.cross_entropy(scores, data.y[data.train_mask], reduction="none")
        weighted = F.cross_entropy(scores, data.y[data.train_mask], weight=torch.tensor([1.0, 9, 1, 9]))
        return (each.topk(10).values.mean() - 1.2).abs() + weighted

    return train(attach(Net(), data), data, loss)


@case
def copies_and_saved_models(attach):
    data = directed_graph()
    model = attach(Net(conv=lambda *widths: pyg.GCNConv(*widths, cached=True)), data)
    train(model, data)
    best, saved = copy.deepcopy(model), io.BytesIO()
    torch.save(model, saved)
    train(model, data)
    restored = torch.load(io.BytesIO(saved.getvalue()), weights_only=False)
    assert b"graft" not in saved.getvalue()
    model.load_state_dict(best.state_dict())
    with torch.inference_mode():
        return [best(data), restored(data), model(data)]


@case
def another_graph_and_changed_features(attach):
    data = directed_graph()
    model = attach(Net(), data)
    figures = [one.clone() for one in train(model, data)]
    figures.append(model(scripts.small_graph(40)).sum(0))
    data.x.mul_(2)
    data.edge_index = data.edge_index[:, ::2].contiguous()
    return [*figures, *train(model, data)]


@case
def new_edges_in_every_epoch(attach):
    data = directed_graph()

    def loss(model, data):
        return loss_of(model, data.clone().update({"edge_index": dropout_edge(data.edge_index)[0]}))

    return train(attach(Net(), data), data, loss, epochs=9)


@case
def two_models_on_one_graph(attach):
    data = directed_graph()
    teacher, student = attach(Net(), data), attach(Net(conv=pyg.SAGEConv), data)

    def loss(_, data):
        return F.mse_loss(student(data), teacher(data).detach()) + loss_of(teacher, data)

    return train(nn.ModuleList([teacher, student]), data, loss)


@case
def parts_of_the_model_and_attention_weights(attach):
    data = directed_graph()
    model = attach(Net(conv=pyg.GATConv), data)
    hidden, (edges, attention) = model.first(data.x, data.edge_index, return_attention_weights=True)
    return [hidden, edges, attention, *(b - a for a, b in pairwise(hidden[:3]))]


@case
def compiled_in_place(attach):
    data, model = directed_graph(), Net()
    model.compile(backend="eager")
    return train(attach(model, data), data)


def figures_of(name, overrides=None, *, attached):
    """With the summary of the first model, if it is attached."""
    models = []

    def attach(model, data):
        models.extend([graft.attach(model, data, overrides)] if attached else [])
        return model

    torch_geometric.seed_everything(0)
    try:
        figures = [torch.as_tensor(one).detach().double().numpy().copy() for one in CASES[name](attach)]
        return figures, graft.summary(models[0]) if attached else None
    finally:
        for model in models:
            graft.detach(model)


def check_case(name, overrides=None):
    (expected, _), (figures, summary) = (figures_of(name, overrides, attached=attached) for attached in (False, True))
    for own, plain in zip(figures, expected, strict=True):
        np.testing.assert_allclose(own, plain, rtol=1e-3, atol=1e-4, err_msg=name)
    if name in DISTRIBUTED:
        assert [
            one for one in summary["gathered"] if "numpy()" not in one["line"] and "as_tensor" not in one["line"]
        ] == [], name
        assert any(one["trains"] for one in summary["passes"]), name


def check_script(name, overrides=None):
    plain, attached = (
        scripts.run(name, scripts.Setting(scripts.small_graph()), attached=attached, overrides=overrides)
        for attached in (False, True)
    )
    for own, expected in zip(attached.figures, plain.figures, strict=True):
        np.testing.assert_allclose(own, expected, rtol=1e-4, atol=1e-5, err_msg=name)
    assert any(one["trains"] for one in attached.summary["passes"]), name
    return attached.summary
