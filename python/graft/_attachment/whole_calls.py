"""Faster forms of two calls that link scripts make on whole tensors, with the same results."""

from collections.abc import Callable
from typing import Any

import torch

from graft import _engine
from graft._attachment.tensors import Expression
from graft._translation.arguments import Arguments
from graft._translation.nodes import Gather
from graft._translation.rules import canonicalize


def _are_row_numbers(index: object, rows: object) -> bool:
    if not isinstance(index, torch.Tensor) or not isinstance(rows, torch.Tensor) or rows.dim() == 0:
        return False
    if index.dtype != torch.long or index.dim() != 1 or len(index) == 0 or index.device != rows.device:
        return False
    least, most = index.aminmax()
    return rows.layout == torch.strided and bool(least >= 0 and most < len(rows))


def apply(function: Callable[..., Any], arguments: Arguments) -> Any:
    """The gradient of rows[index] takes several times as long as that of index_select."""
    if function is torch.Tensor.__getitem__ and _are_row_numbers(*arguments.args[::-1]):
        return arguments.args[0].index_select(0, arguments.args[1])
    return arguments.apply(function)


def _arguments_of(expression: object, name: str) -> tuple[Any, ...]:
    """The values of its call's arguments, if it is a call of that name whose value is not known yet."""
    if not isinstance(expression, Expression) or expression.whole is not None or expression.arguments is None:
        return ()
    is_plain = expression.arguments.kwargs.keys() <= {"dim"} and canonicalize(expression.function)[0] == name
    return (*expression.arguments.args, *expression.arguments.kwargs.values()) if is_plain else ()


def pair_dots(total: Expression, whole_of: Callable[[Any], Any]) -> torch.Tensor | None:
    """If it is (z[sources] * z[targets]).sum(-1), this computes it without a row for each pair."""
    product, *dim = _arguments_of(total, "sum") or (None,)
    factors = _arguments_of(product, "mul") if dim in ([1], [-1]) else ()
    picks = [_arguments_of(factor, "getitem") for factor in factors]
    if [*map(len, picks)] != [2, 2] or picks[0][0] is not picks[1][0]:
        return None
    if not all(isinstance(one.node, Gather) and one.node.is_matrix for one in factors):
        return None
    if any(one.grad_enabled != total.grad_enabled for one in (product, *factors)):
        return None
    rows, sources, targets = map(whole_of, (*picks[0], picks[1][1]))
    if not rows.is_cpu or not _are_row_numbers(sources, rows) or not _are_row_numbers(targets, rows):
        return None
    with torch.set_grad_enabled(total.grad_enabled):
        return _engine.pair_dots(rows.contiguous(), sources, targets)
