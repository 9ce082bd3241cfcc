"""Before training: the model under plain PyG on a small graph, against Graft on that graph cut into parts."""

import copy
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves

from graft import _engine
from graft._errors import InputError
from graft._translation.attributes import forget_caches
from graft._translation.calling import Convention
from graft._translation.chance import WithoutChance
from graft._translation.refusal import Inexact
from graft._translation.translation import Translation

_VERTICES = 61
_RANKS = 3
_TOLERANCE = 1e-3
_GRAPHS = 3  # rounding may tip a ReLU or a maximum on one, and so change a gradient


class _Sample(NamedTuple):
    x: torch.Tensor
    edge_index: torch.Tensor
    edge_weight: torch.Tensor | None
    edge_attr: torch.Tensor | None

    @staticmethod
    def draw(graph: _engine.DatasetInfo, vertices: int, seed: int) -> "_Sample":
        """Directed. The first has some self loops and a vertex that no edge leads to, and the others have all loops."""
        generator = torch.Generator().manual_seed(seed)
        linked = min(vertices, _VERTICES)
        targets = torch.arange(linked).repeat(4)
        targets = targets[targets != _VERTICES // 2]
        sources = (targets + torch.randint(-6, 7, targets.shape, generator=generator)).clamp(0, linked - 1)
        loops = torch.arange(linked if seed > 0 else 0).expand(2, -1)
        edge_index = torch.cat([torch.stack([sources, targets]), loops], 1).unique(dim=1) + vertices - linked
        weights = torch.rand(edge_index.size(1), generator=generator) + 0.5 if graph.weighted else None
        x = torch.rand(vertices, graph.features, generator=generator)
        row = () if graph.edge_features_are_flat else (graph.edge_features,)
        edge_attr = torch.rand(edge_index.size(1), *row, generator=generator) if graph.edge_features else None
        return _Sample(x, edge_index, weights, edge_attr)

    def scores_of(self, model: torch.nn.Module, *, training: bool) -> torch.Tensor:
        forget_caches(model)
        model.train(training)
        with WithoutChance(), torch.set_grad_enabled(training):
            scores = Convention(model)(model, *(None if one is None else one.clone() for one in self))
        if not isinstance(scores, torch.Tensor) or scores.dim() not in (1, 2) or len(scores) != len(self.x):
            raise Inexact("it must return one tensor, with a row of scores for each vertex")
        return scores.reshape(len(scores), -1)


def _run_on_sample(model: torch.nn.Module, graph: _engine.DatasetInfo) -> tuple[int, int]:
    """A number of vertices that the model can take, and the width of its scores."""
    for vertices in (_VERTICES, graph.vertices):  # it may have a row of its own for each vertex
        try:
            return vertices, _Sample.draw(graph, vertices, 0).scores_of(model, training=False).size(1)
        except (Inexact, RuntimeError, TypeError, ValueError, IndexError, AssertionError) as error:
            fault = error
    of_edges = f" and {graph.edge_features} in edge_attr, which dataset.edge_features=false leaves out"
    raise InputError(
        f"the model {type(model).__name__} fails when it is called as model(x, edge_index) with {graph.features} "
        f"features{of_edges if graph.edge_features else ''}: {str(fault) or type(fault).__name__}"
    ) from fault


def initialize_lazy_parameters(model: torch.nn.Module, graph: _engine.DatasetInfo) -> None:
    """Those of layers such as GCNConv(-1, 16)."""
    if any(map(torch.nn.parameter.is_lazy, [*model.parameters(), *model.buffers()])):
        _run_on_sample(model.cpu(), graph)
        forget_caches(model)


def _copy_of(model: torch.nn.Module) -> torch.nn.Module:
    # Tensors that an earlier pass has left in its attributes refuse to be copied.
    attributes = tree_leaves([list(vars(module).values()) for module in model.modules()])
    memo: dict[int, Any] = {
        id(value): value.detach() for value in attributes if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    caches = [
        value for module in model.modules() for name, value in vars(module).items() if name.startswith("_cached_")
    ]
    result = copy.deepcopy(model, memo | {id(value): () for value in caches if value is not None}).cpu()
    result.zero_grad()
    return result


class _Copies:
    """Gives each rank of the check a model of its own."""

    def __init__(self, model: torch.nn.Module) -> None:
        self._model = model

    def translate(self, graph: _engine.DatasetInfo) -> Translation:
        return Translation(_copy_of(self._model), graph, has_chance=False)


def _difference(model: torch.nn.Module, sample: _Sample) -> str | None:
    """Empty if there is none, and None if PyG's own result is not finite."""
    vertices = torch.arange(len(sample.x))
    is_training = (vertices % 2 == 0).unsqueeze(1)
    whole = _copy_of(model)
    training = sample.scores_of(whole, training=True) * is_training
    if training.requires_grad:
        (training * _engine.slopes_of_loss(vertices, training.size(1))).sum().backward()
    evaluation = sample.scores_of(whole, training=False) * ~is_training
    gradients = {name: one.grad for name, one in whole.named_parameters() if one.grad is not None}
    for name in (name for name, gradient in gradients.items() if gradient.is_sparse):
        raise InputError(f"the model's '{name}' has a sparse gradient, and Graft sums dense ones; set sparse=False")

    arrays = {
        "x": sample.x,
        "edge_index": sample.edge_index,
        "edge_weight": sample.edge_weight,
        "edge_attr": sample.edge_attr,
        "y": _engine.slopes_of_loss(vertices, training.size(1)),
        "train_mask": vertices % 2 == 0,
        "val_mask": vertices % 4 == 1,
        "test_mask": vertices % 4 == 3,
    }
    numpy_arrays = {name: one.contiguous().numpy() for name, one in arrays.items() if one is not None}
    difference = _engine.compare_with_pyg(
        _Copies(model), numpy_arrays, training.detach(), evaluation, gradients, _RANKS, _TOLERANCE
    )
    return difference if all(one.isfinite().all() for one in (training, evaluation, *gradients.values())) else None


def check(model: torch.nn.Module, graph: _engine.DatasetInfo) -> int:
    """Raises InputError if the model would not be exact. Returns the width of its scores."""
    Translation(_copy_of(model), graph)  # which refuses weights that the engine cannot hold
    vertices, outputs = _run_on_sample(_copy_of(model), graph)
    difference = None
    for seed in range(_GRAPHS):
        if (found := _difference(model, _Sample.draw(graph, vertices, seed))) == "":
            return outputs
        difference = found or difference
    if difference is None:  # random features are outside what the model is made for
        return outputs
    raise InputError(
        f"the model cannot run exactly on a graph that is cut: {type(model).__name__} has, on a small one, "
        f"{difference}; look for state that it changes in each pass, or for randomness that is not torch's"
    )
