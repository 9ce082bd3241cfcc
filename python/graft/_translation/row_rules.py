"""Row-wise functions that the engine has itself, and those that make or convert tensors.

Each rule returns None if the call is not its kind.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from graft._translation import attention, patterns
from graft._translation.lazy import RowCount
from graft._translation.nodes import (
    ROWS,
    Add,
    Call,
    EdgeDropout,
    EdgeSet,
    Endpoint,
    Full,
    Ids,
    Node,
    Noise,
    Stages,
    Transform,
    is_parameter,
    is_vertex_matrix,
)
from graft._translation.random_draws import RandomDraws
from graft._translation.recording import Recording
from graft._translation.refusal import Inexact
from graft._translation.row_wise import call, cast, reshape


def linear(recording: Recording, input: Any, weight: Any, bias: Any = None) -> Node | None:
    if not is_vertex_matrix(input) or not is_parameter(weight, None, input.width):
        return None
    return (
        Transform(input, Stages(weight=weight, bias=bias)) if bias is None or is_parameter(bias, len(weight)) else None
    )


def matmul(recording: Recording, input: Any, other: Any) -> Node | None:
    return linear(recording, input, other.t()) if is_parameter(other, None, None) else None


def addmm(recording: Recording, input: Any, mat1: Any, mat2: Any, *, beta: Any = 1, alpha: Any = 1) -> Node | None:
    """The rows that are multiplied may be added too, as in GCNII, and are then a part of the product."""
    if not is_vertex_matrix(mat1) or not is_parameter(mat2, mat1.width, None) or not _are_numbers(beta, alpha):
        return None
    weight = alpha * mat2.t()
    if input is mat1 and len(weight) == mat1.width:
        return linear(recording, mat1, weight + beta * torch.eye(mat1.width, device=weight.device))
    return linear(recording, mat1, weight, beta * input) if is_parameter(input, len(weight)) and beta != 0 else None


def _are_numbers(*values: object) -> bool:
    return all(isinstance(value, int | float) for value in values)


def _as_multiple(node: Node) -> tuple[Node, float] | None:
    is_multiple = patterns.is_call(node, "mul", "rmul") and len(node.inputs) == 1 and not node.arguments.kwargs
    factors = (
        [one for one in node.arguments.args if _are_numbers(one)] if is_multiple and isinstance(node, Call) else []
    )
    return (node.inputs[0], factors[0]) if factors and is_vertex_matrix(node.inputs[0]) else None


def _mixture(first: Node, second: Node) -> Node | None:
    """Matches (1 - a) * x + a * y, which needs one pass over the rows and not three."""
    one, other = _as_multiple(first), _as_multiple(second)
    if one is None or other is None or not math.isclose(one[1] + other[1], 1, rel_tol=1e-9):
        return None
    return call(torch.lerp, one[0], other[0], other[1])


def add(recording: Recording, input: Any, other: Any, **options: Any) -> Node | None:
    if options or not is_vertex_matrix(input):
        return None
    if is_parameter(other, input.width):
        return Transform(input, Stages(bias=other))
    if not is_vertex_matrix(other) or other.shape != input.shape:
        return None
    return _mixture(input, other) or Add(input, other)


def sum_in_rows(recording: Recording, input: Any, dim: Any = None) -> Node | None:
    is_by_head = isinstance(input, Node) and len(input.shape) == 3 and input.axis == 0 and dim in (-1, 2)
    return attention.scores_by_head(input) if is_by_head else None


def relu(recording: Recording, input: Any, inplace: bool = False) -> Node | None:
    return Transform(input, Stages(relu=True)) if is_vertex_matrix(input) else None


def dropout(
    recording: Recording,
    input: Node,
    p: float = 0.5,
    training: bool = True,
    inplace: bool = False,
    *,
    train: bool = True,
) -> Node | None:
    if not (training and train) or p == 0 or not recording.is_stochastic:
        return input
    if not 0 < p < 1 or input.dtype != torch.float32:
        return call(torch.mul, input, 0.0) if p == 1 else None
    if input.vertex_type is not None:
        draws = Noise(input.vertex_type, input.shape, recording.next_key(), normal=False)
        return call(torch.mul, input, call(torch.div, call(torch.ge, draws, p), 1 - p))
    mask = recording.next_dropout_mask(p)
    if input.edges is not None:
        return EdgeDropout(input, mask)

    rows_first = input if input.axis == 0 else call(torch.movedim, input, input.axis, 0)
    dropped = reshape(Transform(reshape(rows_first, (ROWS, input.width)), Stages(dropout=mask)), rows_first.shape)
    return dropped if input.axis == 0 else call(torch.movedim, dropped, 0, input.axis)


def one_hot(recording: Recording, tensor: Node, num_classes: int = -1) -> None:
    if num_classes < 0:
        raise Inexact("`one_hot` takes its width from the values of all rows; pass num_classes")


def identity(recording: Recording, input: Node, *args: Any, **kwargs: Any) -> Node:
    return input


def detach(recording: Recording, input: Node) -> Node:
    return input if input.is_constant and not input.tensors else call(torch.detach, input)


def _converted(node: Node, dtype: torch.dtype) -> Node:
    if isinstance(node, Full) and dtype != node.dtype:
        return Full(node.space, node.shape, dtype, torch.tensor(node.value, dtype=node.dtype).to(dtype).item())
    return cast(node, dtype)


def to(recording: Recording, input: Any, *args: Any, **kwargs: Any) -> Node | torch.Tensor:
    """Converts the dtype and ignores the device, since the rows stay on their rank's device."""
    given = [*args, *kwargs.values()]
    dtypes = [one if isinstance(one, torch.dtype) else getattr(one, "dtype", None) for one in given]
    dtype = next((one for one in dtypes if one is not None), input.dtype)
    return _converted(input, dtype) if isinstance(input, Node) else input.to(recording.device, dtype)


def fill(recording: Recording, input: Node, value: Any = 0) -> Node | None:
    return Full(input.space, input.shape, input.dtype, value) if isinstance(value, int | float) else None


def _create(kind: str, recording: Recording, size: Any, value: Any, dtype: torch.dtype | None) -> Node | None:
    """Returns a node of zeros, ones, a value or random draws, if exactly one of its sizes is a RowCount."""
    counts = [extent for extent in size if isinstance(extent, RowCount)]
    if len(counts) != 1 or isinstance(value, torch.Tensor | Node):
        return None
    space, shape = counts[0].space, tuple(ROWS if isinstance(extent, RowCount) else int(extent) for extent in size)
    if kind in ("rand", "randn"):
        if recording.is_stochastic:
            noise = Noise(space, shape, recording.next_key(), normal=kind == "randn")
            return cast(noise, dtype or torch.float32)
        value = RandomDraws.FIXED_DRAW
    value = {"zeros": 0.0, "empty": 0.0, "ones": 1.0}.get(kind, value)
    return Full(space, shape, dtype or torch.tensor(value).dtype, value)


def factory(
    kind: str, recording: Recording, *args: Any, dtype: torch.dtype | None = None, **options: Any
) -> Node | None:
    """Records torch.zeros, ones, empty, full, rand and randn."""
    value = None
    if kind == "full":
        args, value = (args, options["fill_value"]) if "fill_value" in options else (args[:-1], args[-1])
    size = options.get("size", args[0] if args and isinstance(args[0], tuple | list) else args)
    return _create(kind, recording, size, value, dtype)


def _new(kind: str, recording: Recording, like: Any, *args: Any, **options: Any) -> Node | torch.Tensor:
    options = options | {
        "dtype": options.get("dtype") or like.dtype,
        "device": options.get("device") or recording.device,
    }
    return factory(kind, recording, *args, **options) or getattr(torch, kind)(*args, **options)


def _like(kind: str, recording: Recording, input: Node, fill_value: Any = None, **options: Any) -> Node | None:
    size = input.shape_for(RowCount(0, input.space))
    return _create(kind, recording, size, fill_value, options.get("dtype") or input.dtype)


def new_tensor(recording: Recording, like: Node, data: Any, **options: Any) -> torch.Tensor:
    return torch.zeros((), dtype=like.dtype, device=recording.device).new_tensor(data, **options)


def arange(recording: Recording, *args: Any, dtype: torch.dtype | None = None, **options: Any) -> Node | None:
    end = options.get("end", args[-1] if args else None)
    if not isinstance(end, RowCount) or args[:-1] not in ((), (0,)) or options.keys() & {"start", "step"}:
        return None
    if isinstance(end.space, EdgeSet):
        raise Inexact("it numbers the edges, whose order differs between plans")
    return cast(Ids(end.space, (ROWS,), Endpoint.VERTEX), dtype or torch.long)


_FILLED = ("zeros", "ones", "empty", "full")
_DTYPES = ("float", "double", "long", "int", "bool")

SAME_TENSOR = {"contiguous", "cpu", "cuda", "to", "type", "type_as", "dropout", *_DTYPES}
"""If one of these functions changes nothing, torch returns its argument itself."""

RULES: dict[str, Callable[..., Node | torch.Tensor | None]] = {
    "linear": linear,
    "matmul": matmul,
    "mm": matmul,
    "addmm": addmm,
    "sum": sum_in_rows,
    "add": add,
    "relu": relu,
    "dropout": dropout,
    "detach": detach,
    "data": detach,
    "one_hot": one_hot,
    "fill": fill,
    "zero": fill,
    "new_tensor": new_tensor,
    **dict.fromkeys(("contiguous", "clone", "cpu", "cuda"), identity),
    **dict.fromkeys(("to", "type", "type_as"), to),
    **{name: partial(to, dtype=getattr(torch, name)) for name in _DTYPES},
    **{f"new_{kind}": partial(_new, kind) for kind in _FILLED},
    **{f"{kind}_like": partial(_like, kind) for kind in (*_FILLED, "rand", "randn")},
}

RULES_WITHOUT_ROWS: dict[str, Callable[..., Node | torch.Tensor | None]] = {
    "arange": arange,
    **{kind: partial(factory, kind) for kind in (*_FILLED, "rand", "randn")},
    **{f"new_{kind}": partial(_new, kind) for kind in _FILLED},
}
"""These rules are for calls that have a RowCount among their arguments, and no LazyTensor."""
