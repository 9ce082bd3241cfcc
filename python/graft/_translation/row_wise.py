"""Functions that treat each row by itself.

`declared` says which calls may be such. One of those is then tried on a few random rows, and again on some of them in
another order. That gives the result's shape, and refuses the call unless each row gets the same result both times.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch

from graft._translation.arguments import Arguments
from graft._translation.declared import EXPANSIONS, RESHAPES, is_row_wise
from graft._translation.lazy import RowCount, RowCountBound
from graft._translation.nodes import (
    ROWS,
    Call,
    CallOutput,
    EdgeSet,
    Endpoint,
    Expand,
    Full,
    Ids,
    Node,
    Reshape,
    Shape,
    Space,
    rows_in,
    with_rows,
)
from graft._translation.refusal import SPARSE_REASON, Inexact

_TRIED_ROWS = 11
_SECOND_TRY = [9, 2, 6, 0, 7, 10, 4]

# These functions move values and compute none, so ids stay ids.
_REARRANGEMENTS = RESHAPES | EXPANSIONS | {"getitem", "select", "unbind", "repeat", "stack", "cat", "flip", "t", "T"}
# On a few rows, x[:100] would pass for all of x.
_SLICES = {"getitem", "narrow", "split", "split_with_sizes", "chunk", "tensor_split"}


class _OutputMeta(NamedTuple):
    shape: Shape
    dtype: torch.dtype
    endpoints: torch.Tensor | Endpoint | None  # This is None unless the output holds ids.


class _Trial(NamedTuple):
    outputs: list[_OutputMeta]
    # This is the type of sequence that holds the outputs, if there are several.
    container: Callable[[list[Any]], Any] | None
    is_view: bool


class CallResult(NamedTuple):
    nodes: Any  # This is one node, or several in the type of sequence that the function returns.
    is_view: bool = False


_trials: dict[Hashable, _Trial | str] = {}


def row_wise(name: str, function: Callable[..., Any], arguments: Arguments, vertices: int) -> CallResult:
    """Raises Inexact unless the function is row-wise, as it is or with plain tensors taken to have a row a vertex."""
    leaves = arguments.leaves()
    if "sparse" in name or any(isinstance(leaf, torch.Tensor) and leaf.layout != torch.strided for leaf in leaves):
        raise Inexact(SPARSE_REASON)
    space, *others = {leaf.space for leaf in leaves if isinstance(leaf, Node)}
    if others:
        raise Inexact(f"`{name}` combines rows of different types or sets of edges, or of edges and vertices")
    if name not in RESHAPES | EXPANSIONS and any(isinstance(leaf, RowCountBound) for leaf in leaves):
        RowCountBound.refuse(leaves[0])

    count = rows_in(space, vertices)
    trial = _trial_of(name, function, arguments, count)
    if not isinstance(trial, str):
        return _result_of(name, function, arguments, trial)

    for candidate in _reinterpretations(name, arguments, space, count):
        if not isinstance(other := _trial_of(name, function, candidate, count), str):
            return _result_of(name, function, candidate, other)
    if name in RESHAPES:
        raise Inexact(f"`{name}` merges the axis of the rows with another; keep that axis")
    raise Inexact(f"{trial}; leave it out, or apply it to the data beforehand")


def call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Node:
    """Returns the node for a call of a function that is known to be row-wise."""
    node: Node = row_wise(function.__name__, function, Arguments(args, kwargs), 0).nodes
    return node


def reshape(node: Node, shape: Shape) -> Node:
    if node.shape == shape:
        return node
    return Full(node.space, shape, node.dtype, node.value) if isinstance(node, Full) else Reshape(node, shape)


def cast(node: Node, dtype: torch.dtype) -> Node:
    return node if node.dtype == dtype else call(torch.Tensor.to, node, dtype)


def rows_of_table(table: torch.Tensor, axis: int, space: Space = None) -> Node:
    """Returns the node for a plain tensor with a row for each vertex or numbered edge, which each rank holds whole."""
    numbers = space.numbers if isinstance(space, EdgeSet) else Ids(space, (ROWS,), Endpoint.VERTEX)
    arguments = Arguments((table, axis, numbers), {})
    return Call("index_select", torch.index_select, arguments, with_rows(table.shape, axis), table.dtype)


def _reinterpretations(name: str, arguments: Arguments, space: Space, rows: int) -> list[Arguments]:
    """Lists the ways to read a plain size as the number of rows, or a plain tensor as having a row for each vertex.

    The model may have made them from a number that was no RowCount, such as len(x).
    """
    leaves = arguments.leaves()

    def with_leaves(chosen: list[int], change: Callable[[Any], Any]) -> Arguments:
        position = itertools.count()
        return arguments.map(lambda leaf: change(leaf) if next(position) in chosen else leaf)

    if name in RESHAPES | EXPANSIONS:
        sizes = [at for at, leaf in enumerate(leaves) if type(leaf) is int and leaf == rows]
        return [with_leaves([at], lambda size: RowCount(size, space)) for at in sizes]
    tables = [at for at, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor) and rows in leaf.shape]
    choices = [tables, *([at] for at in tables)] if tables and (not isinstance(space, EdgeSet) or space.numbers) else []
    return [
        with_leaves(chosen, lambda table: rows_of_table(table, table.shape.index(rows), space)) for chosen in choices
    ]


def _result_of(name: str, function: Callable[..., Any], arguments: Arguments, trial: _Trial) -> CallResult:
    first = next(leaf for leaf in arguments.leaves() if isinstance(leaf, Node))
    outputs = trial.outputs
    shape, dtype, endpoints = outputs[0]
    nodes: list[Node]
    if endpoints is not None:
        nodes = [Ids(first.space, output.shape, output.endpoints) for output in outputs]
    elif name in RESHAPES and dtype == first.dtype:
        nodes = [reshape(first, shape)]
    elif name in EXPANSIONS:
        nodes = [Full(first.space, shape, dtype, first.value) if isinstance(first, Full) else Expand(first, shape)]
    elif trial.container is None:
        nodes = [Call(name, function, arguments, shape, dtype)]
    else:
        whole = Call(name, function, arguments, shape, dtype)
        nodes = [CallOutput(whole, position, output.shape, output.dtype) for position, output in enumerate(outputs)]
    return CallResult(trial.container(nodes) if trial.container else nodes[0], trial.is_view)


def key_of_value(value: Any) -> Hashable:
    """Returns a cache key for an argument that is no tensor."""
    if isinstance(value, RowCount):
        return RowCount, int(value), isinstance(value.space, EdgeSet)
    if isinstance(value, slice) or not isinstance(value, Hashable):
        return repr(value)
    return type(value), value


def _signature_of(leaf: Any) -> Hashable:
    if isinstance(leaf, Ids):
        return leaf.shape, leaf.endpoints if isinstance(leaf.endpoints, Endpoint) else tuple(
            leaf.endpoints.flatten().tolist()
        )
    if isinstance(leaf, Node):
        return leaf.shape, leaf.dtype, isinstance(leaf, Full) and not leaf.dtype.is_floating_point and str(leaf.value)
    if isinstance(leaf, torch.Tensor):
        return leaf.shape, leaf.dtype
    return float if isinstance(leaf, float) else key_of_value(leaf)


def _trial_of(name: str, function: Callable[..., Any], arguments: Arguments, count: int) -> _Trial | str:
    """Returns what the function does on sample rows, or the reason why it is not row-wise. Both are cached."""
    key = function, arguments.key(_signature_of), name in _SLICES and count
    if key not in _trials:
        with torch.no_grad():
            _trials[key] = _run_trial(name, function, arguments, count)
    return _trials[key]


def _samples_of(name: str, arguments: Arguments) -> tuple[dict[int, torch.Tensor], bool]:
    """Returns stand-ins for the nodes and tensors by their id, and whether the function only rearranges ids."""
    generator = torch.Generator().manual_seed(0)
    leaves = arguments.leaves()
    tensors = [leaf for leaf in leaves if isinstance(leaf, Node | torch.Tensor)]
    moves_ids = name in _REARRANGEMENTS and all(isinstance(leaf, Ids) for leaf in tensors)

    def sample_of(leaf: Node | torch.Tensor) -> torch.Tensor:
        if isinstance(leaf, torch.Tensor) and not leaf.is_floating_point():
            return leaf.to("cpu", copy=True)
        shape = leaf.shape_for(_TRIED_ROWS) if isinstance(leaf, Node) else leaf.shape
        if moves_ids and isinstance(leaf, Ids):
            rows = torch.arange(_TRIED_ROWS).view([-1 if size == ROWS else 1 for size in leaf.shape])
            return (rows * len(Endpoint) + leaf.endpoints).expand(shape).contiguous()
        if isinstance(leaf, Full) and not leaf.dtype.is_floating_point:
            return torch.full(shape, leaf.value, dtype=leaf.dtype)
        if not leaf.dtype.is_floating_point:
            return torch.randint(2, shape, generator=generator).to(leaf.dtype)
        values = torch.rand(shape, generator=generator, dtype=leaf.dtype) * 0.8 + 0.1
        return (
            (values - 0.5) / max(1, shape[-1]) ** 0.5 if isinstance(leaf, torch.Tensor) and len(shape) > 1 else values
        )

    return {id(leaf): sample_of(leaf) for leaf in tensors}, moves_ids


def _run_trial(name: str, function: Callable[..., Any], arguments: Arguments, count: int) -> _Trial | str:
    mixes = f"`{name}` does not treat each row by itself: it picks, orders or combines rows, or draws at random"
    if not is_row_wise(name, arguments):
        return f"`{name}` is not known to treat each row by itself"
    samples, moves_ids = _samples_of(name, arguments)
    storages = set()

    def run(rows: list[int]) -> Any:
        def stand_in(leaf: Any) -> Any:
            if isinstance(leaf, Node):
                sample = samples[id(leaf)].index_select(leaf.axis, torch.tensor(rows))
                storages.add(sample.untyped_storage())
                return sample
            if isinstance(leaf, RowCount) and name in RESHAPES | EXPANSIONS:
                return len(rows)
            return samples.get(id(leaf), leaf) if isinstance(leaf, torch.Tensor) else leaf

        return arguments.map(stand_in).apply(function)

    try:
        whole, part = run(list(range(_TRIED_ROWS))), run(_SECOND_TRY)
    except (RuntimeError, IndexError, ValueError, TypeError, AssertionError):
        return f"`{name}` fails on a part of the rows: it needs all of them, or picks some by their number"

    if any(sample._version > 0 for sample in samples.values()):
        return f"`{name}` changes a tensor of the model by the rows that it sees, and a rank has only its own"
    container = type(whole) if isinstance(whole, list | tuple) else None
    wholes, parts = (whole, part) if container else ([whole], [part])
    if not wholes or not all(isinstance(tensor, torch.Tensor) for tensor in wholes):
        return f"`{name}` needs the values of all rows, and a rank has only its own"
    if len(wholes) != len(parts):
        return mixes

    outputs = []
    for first, second in zip(wholes, parts, strict=True):
        if (shape := _shape_with_rows(first, second)) is None:
            return mixes
        outputs.append(_OutputMeta(shape, first.dtype, _endpoints_in(first, shape) if moves_ids else None))
    if name in RESHAPES and not _keeps_rows_apart(arguments.leaves()[0], outputs[0].shape):
        return mixes
    if name in _SLICES and not _keeps_all_rows(function, arguments, count, outputs):
        return f"`{name}` picks rows by their number, and a rank has only its own"
    return _Trial(outputs, container, any(tensor.untyped_storage() in storages for tensor in wholes))


def _keeps_rows_apart(source: Node, shape: Shape) -> bool:
    return math.prod(source.shape[: source.axis]) == math.prod(shape[: shape.index(ROWS)])


def _shape_with_rows(whole: torch.Tensor, part: torch.Tensor) -> Shape | None:
    if whole.dim() != part.dim() or whole.layout != torch.strided:
        return None
    axes = [axis for axis in range(whole.dim()) if whole.size(axis) != part.size(axis)]
    if len(axes) != 1 or (whole.size(axes[0]), part.size(axes[0])) != (_TRIED_ROWS, len(_SECOND_TRY)):
        return None
    expected = whole.index_select(axes[0], torch.tensor(_SECOND_TRY))
    if not torch.allclose(expected.double(), part.double(), rtol=1e-4, atol=1e-5, equal_nan=True):
        return None
    return with_rows(whole.shape, axes[0])


def _endpoints_in(ids: torch.Tensor, shape: Shape) -> torch.Tensor | Endpoint:
    endpoints = ids.narrow(shape.index(ROWS), 0, 1).clone()
    kinds = endpoints.unique().tolist()
    return Endpoint(kinds[0]) if len(kinds) == 1 else endpoints


def _keeps_all_rows(function: Callable[..., Any], arguments: Arguments, rows: int, outputs: list[_OutputMeta]) -> bool:
    nodes = [leaf for leaf in arguments.leaves() if isinstance(leaf, Node)]
    if len(nodes) > 1 or nodes[0] is not arguments.args[0]:
        return True  # The rows are indices into a plain tensor, or go with such indices.
    source = nodes[0]
    whole = torch.zeros((), dtype=torch.bool).expand(source.shape_for(rows))
    results = arguments.map(lambda leaf: whole if leaf is source else _on_cpu(leaf)).apply(function)
    results = [results] if isinstance(results, torch.Tensor) else results
    return len(results) == len(outputs) and all(
        result.size(output.shape.index(ROWS)) == rows for result, output in zip(results, outputs, strict=True)
    )


def _on_cpu(leaf: Any) -> Any:
    return leaf.cpu() if isinstance(leaf, torch.Tensor) else leaf
