"""Before training: the model under plain PyG on a small graph, against Graft on that graph cut into parts."""

import copy
import traceback
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from graft import _engine
from graft._errors import InputError
from graft._translation.attributes import remember_state
from graft._translation.calling import CallingConvention, Inputs, Signature
from graft._translation.graph_types import GraphTypes
from graft._translation.random_draws import DeterministicMode
from graft._translation.refusal import ATTACH_REMEDY, LIBRARY_MODULES, Inexact, refusing_changed_passes
from graft._translation.samples import VERTICES, SampleGraph
from graft._translation.translation import Translation

_RANKS = 3
_TOLERANCE = 1e-3
_MODEL_ERRORS = (RuntimeError, TypeError, ValueError, LookupError, AssertionError, AttributeError)
_SAMPLE_GRAPHS = 3  # On a single graph, rounding may tip a ReLU or a maximum, and so change a gradient.


def _run_on_sample(
    model: torch.nn.Module, graph: _engine.DatasetInfo, convention: CallingConvention
) -> tuple[int, int]:
    """Returns a number of vertices that the model can take, and the width of its scores."""
    has_rows = any(
        isinstance(part, torch.nn.Embedding) and part.num_embeddings in graph.type_sizes for part in model.modules()
    )
    for vertices in (VERTICES, graph.vertices)[
        has_rows:
    ]:  # The model may hold a row for each vertex of the real graph.
        try:
            return vertices, SampleGraph.draw(graph, vertices, 0, convention).scores_of(model, training=False).size(1)
        except (Inexact, *_MODEL_ERRORS) as error:
            fault = error
    reason = str(fault) or type(fault).__name__
    if (types := GraphTypes(graph)).has_own_columns:
        widths = dict(zip(types.names, types.widths, strict=True))
        raise InputError(
            f"the model {type(model).__name__} fails on a small graph with the features {widths} and the relations "
            f"{types.edge_types()}: {reason}"
        ) from fault
    hint = f" and {graph.edge_features} in edge_attr, which dataset.edge_features=false leaves out"
    raise InputError(
        f"the model {type(model).__name__} fails when it is called as {convention} with {graph.features} "
        f"features{hint if graph.edge_features else ''}: {reason}. It is tried on a small graph, with features in "
        "float32 and the edges as a [2, edges] edge_index; let it take the graph from its arguments, in those forms"
    ) from fault


def _refuse_own_edges(model: torch.nn.Module, signature: Signature) -> None:
    """Raises if the model has convolutions and takes no edges, which is the likely reason why it failed."""
    has_convolution = any(hasattr(part, "propagate") for part in model.modules())
    if has_convolution and not signature.takes("edge_index") and not signature.is_variadic:
        raise InputError(
            f"{signature.title} takes no edge_index, and Graft cannot cut edges that a model keeps; "
            "give it that parameter, and pass it to its layers"
        )


def initialize_lazy_parameters(
    model: torch.nn.Module, graph: _engine.DatasetInfo, convention: CallingConvention
) -> None:
    """Runs the model on a small graph, so that layers such as GCNConv(-1, 16) get their sizes."""
    if any(map(torch.nn.parameter.is_lazy, [*model.parameters(), *model.buffers()])):
        restore = remember_state(model.cpu())
        try:
            _run_on_sample(model, graph, convention)
        finally:
            restore()


def copy_of(model: torch.nn.Module) -> torch.nn.Module:
    # deepcopy refuses the non-leaf tensors that an earlier pass has left in the model's attributes.
    attributes = tree_leaves([list(vars(module).values()) for module in model.modules()])
    memo: dict[int, Any] = {
        id(value): value.detach() for value in attributes if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    caches = [
        value for module in model.modules() for name, value in vars(module).items() if name.startswith("_cached_")
    ]
    try:
        result = copy.deepcopy(model, memo | {id(value): () for value in caches if value is not None}).cpu()
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"Graft checks a copy of the model, and copy.deepcopy fails on {type(model).__name__} ({error}); "
            "keep that object outside the model"
        ) from error
    result.zero_grad()
    return result


class _ModelCopies:
    """Gives each rank of the check a model of its own.

    The ranks are threads. Copying may import the script, as PyG's Sequential does, which could block a thread.
    """

    def __init__(self, model: torch.nn.Module, convention: CallingConvention) -> None:
        self._copies = [copy_of(model) for _ in range(_RANKS)]
        self._convention = convention

    def translate(self, graph: _engine.DatasetInfo) -> Translation:
        return Translation(self._copies.pop(), graph, self._convention, is_stochastic=False)


def _backward(loss: torch.Tensor) -> None:
    """Unlike `loss.backward`, this keeps DeterministicMode on while an activation checkpoint runs its part again."""
    with DeterministicMode():
        torch.autograd.backward([torch.autograd.graph.get_gradient_edge(loss)], [torch.ones_like(loss)])


def _difference(model: torch.nn.Module, sample: SampleGraph) -> str | None:
    """Describes how Graft's result differs from PyG's. Returns "" if it does not, and None if PyG's is not finite."""
    vertices = torch.arange(len(sample.inputs.x))
    is_training = (vertices % 2 == 0).unsqueeze(1)
    whole = copy_of(model)
    training = sample.scores_of(whole, training=True) * is_training
    if training.requires_grad:
        _backward((training * _engine.slopes_of_loss(vertices, training.size(1))).sum())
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
    copies = _ModelCopies(model, sample.convention)
    with refusing_changed_passes():
        difference = _engine.compare_with_pyg(
            copies, numpy_arrays, training.detach(), evaluation, gradients, _RANKS, _TOLERANCE
        )
    return difference if all(one.isfinite().all() for one in (training, evaluation, *gradients.values())) else None


def _copy_with_gradients(
    model: torch.nn.Module, graph: _engine.DatasetInfo, convention: CallingConvention
) -> torch.nn.Module:
    trial = copy_of(model)
    vertices, _ = _run_on_sample(trial, graph, convention)
    if (scores := SampleGraph.draw(graph, vertices, 0, convention).scores_of(trial, training=True)).requires_grad:
        _backward(scores.sum())
    return trial


def clear_idle_parameters(model: torch.nn.Module, graph: _engine.DatasetInfo, convention: CallingConvention) -> None:
    """Zeroes NaN and infinity in the parameters that the result does not depend on, as they would pass for divergence.

    A layer may never initialize a parameter that its options leave unused, as RGATConv does.
    """
    suspects = {name: one for name, one in model.named_parameters() if one.requires_grad and not one.isfinite().all()}
    if not suspects:
        return
    for name, tried in _copy_with_gradients(model, graph, convention).named_parameters():
        if name in suspects and tried.grad is None:
            suspects[name].detach().nan_to_num_(0, 0, 0)


def untrained_parts(model: torch.nn.Module, graph: _engine.DatasetInfo, convention: CallingConvention) -> list[str]:
    """Names the model's children that have parameters to train, none of which its result depends on."""
    trial = _copy_with_gradients(model, graph, convention)
    trained = {name: [one for one in part.parameters() if one.requires_grad] for name, part in trial.named_children()}
    return [name for name, own in trained.items() if own and all(one.grad is None for one in own)]


def _refuse_ambiguous_inputs(model: torch.nn.Module, graph: _engine.DatasetInfo, sample: SampleGraph) -> None:
    """The user's own loop may pass the data in another way than Graft does. That must make no difference."""
    inputs, names, name = sample.inputs, sample.convention.names, type(model).__name__

    def differs(inputs: Inputs, **changes: Any) -> bool:
        own = replace(sample, inputs=inputs).scores_of(copy_of(model), training=False)
        try:
            other = replace(sample, inputs=inputs._replace(**changes)).scores_of(copy_of(model), training=False)
        except (Inexact, *_MODEL_ERRORS):  # The model fails on these inputs, so the user cannot be passing them.
            return False
        return own.shape != other.shape or not torch.allclose(own, other, _TOLERANCE, _TOLERANCE / 100, equal_nan=True)

    if names and not names & {"x", "x_data"} and differs(inputs, x=None):
        raise InputError(
            f"the data has no x, so Graft would pass the degrees, and {name} computes otherwise with x=None; "
            "let it ignore x, or give the data one"
        )
    if "adj_t" in names and "edge_index" not in names:
        edges = inputs.edge_index[:, inputs.edge_index[0] != inputs.edge_index[1]]
        size = (sample.vertices, sample.vertices)
        with warnings.catch_warnings(action="ignore"):  # Torch warns that its sparse matrices are in beta.
            adj_t = torch.sparse_coo_tensor(edges.flip(0), torch.ones(edges.size(1)), size).to_sparse_csr()
            if differs(Inputs(inputs.x, edges, None, None, None), edge_index=adj_t):
                raise InputError(
                    f"{name} computes otherwise with data.adj_t than with the edge_index that Graft passes; "
                    "give the data edge_index in its place, as it is before ToSparseTensor"
                )
    if inputs.edge_attr is not None and graph.edge_features_are_flat and not graph.weighted:
        ignores_them = not differs(inputs, edge_attr=inputs.edge_attr.flip(0))
        if ignores_them and differs(inputs, edge_weight=inputs.edge_attr):
            raise InputError(
                f"the data has one number for each edge in edge_attr, which {name} ignores, and no edge_weight, which "
                "it would use; if they are weights, set data.edge_weight = data.pop('edge_attr'), and else "
                "dataset.edge_features=false"
            )


def _failure(model: torch.nn.Module, error: Exception) -> InputError:
    """Turns an error in Graft's run of a model that plain PyG can run into a refusal that names the user's line."""
    frames = traceback.walk_tb(error.__traceback__)
    own = [
        (frame, line) for frame, line in frames if not frame.f_globals.get("__name__", "").startswith(LIBRARY_MODULES)
    ]
    place = f", {own[-1][0].f_code.co_filename}:{own[-1][1]}" if own else ""
    if "TorchScript" in str(error):
        reason = "it calls a function that is compiled with TorchScript; use it as it was before torch.jit.script"
    else:
        reason = f"it fails there with {type(error).__name__} ({error}); write that step with torch's own functions"
    return InputError(
        f"the model cannot run exactly on a graph that is cut: {type(model).__name__}{place}: {reason}; {ATTACH_REMEDY}"
    )


def _require_same_as_pyg(model: torch.nn.Module, samples: Iterable[SampleGraph]) -> None:
    difference = None
    for sample in samples:
        try:
            found = _difference(model, sample)
        except InputError:
            raise
        except Exception as error:
            raise _failure(model, error) from error
        if found == "":
            return
        difference = found or difference
    # None means that PyG's result was never finite, so random features do not suit the model.
    if difference is not None:
        raise InputError(
            f"the model cannot run exactly on a graph that is cut: {type(model).__name__} has, on a small one, "
            f"{difference}; look for state that it changes in each pass, or for randomness that is not torch's"
        )


def check(model: torch.nn.Module, graph: _engine.DatasetInfo, convention: CallingConvention) -> int:
    """Raises InputError if the model would not be exact. Returns the width of its scores."""
    Translation(copy_of(model), graph, convention)  # This refuses weights that the engine cannot hold.
    vertices, outputs = _run_on_sample(copy_of(model), graph, convention)
    if not convention.signature.is_for_types:
        _refuse_ambiguous_inputs(model, graph, SampleGraph.draw(graph, vertices, 0, convention))
    try:
        _require_same_as_pyg(
            model, (SampleGraph.draw(graph, vertices, seed, convention) for seed in range(_SAMPLE_GRAPHS))
        )
    except InputError:
        _refuse_own_edges(model, convention.signature)
        raise
    return outputs
