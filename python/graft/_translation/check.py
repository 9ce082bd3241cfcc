"""Before training: the model under plain PyG on a small graph, against Graft on that graph cut into parts."""

import copy
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from graft import _engine
from graft._errors import InputError
from graft._translation.attributes import forget_caches
from graft._translation.calling import Convention
from graft._translation.graph_types import GraphTypes
from graft._translation.refusal import Inexact
from graft._translation.samples import VERTICES, Sample
from graft._translation.translation import Translation

_RANKS = 3
_TOLERANCE = 1e-3
_GRAPHS = 3  # rounding may tip a ReLU or a maximum on one, and so change a gradient


def _run_on_sample(model: torch.nn.Module, graph: _engine.DatasetInfo) -> tuple[int, int]:
    """A number of vertices that the model can take, and the width of its scores."""
    for vertices in (VERTICES, graph.vertices):  # it may have a row of its own for each vertex
        try:
            return vertices, Sample.draw(graph, vertices, 0, Convention(model)).scores_of(model, training=False).size(1)
        except (Inexact, RuntimeError, TypeError, ValueError, LookupError, AssertionError, AttributeError) as error:
            fault = error
    if (types := GraphTypes(graph)).has_own_columns:
        widths = dict(zip(types.names, types.widths, strict=True))
        raise InputError(
            f"the model {type(model).__name__} fails on a small graph with the features {widths} and the relations "
            f"{types.edge_types()}: {str(fault) or type(fault).__name__}"
        ) from fault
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


def _difference(model: torch.nn.Module, sample: Sample) -> str | None:
    """Empty if there is none, and None if PyG's own result is not finite."""
    vertices = torch.arange(len(sample.inputs.x))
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
        "y": _engine.slopes_of_loss(vertices, training.size(1)),
        "train_mask": vertices % 2 == 0,
        "val_mask": vertices % 4 == 1,
        "test_mask": vertices % 4 == 3,
    }
    numpy_arrays = sample.arrays() | {name: one.contiguous().numpy() for name, one in arrays.items()}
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
        if (found := _difference(model, Sample.draw(graph, vertices, seed, Convention(model)))) == "":
            return outputs
        difference = found or difference
    if difference is None:  # random features are outside what the model is made for
        return outputs
    raise InputError(
        f"the model cannot run exactly on a graph that is cut: {type(model).__name__} has, on a small one, "
        f"{difference}; look for state that it changes in each pass, or for randomness that is not torch's"
    )
