"""Picks the rule for a call of torch, and applies it."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from graft._translation import graph_rules, row_rules
from graft._translation.arguments import Arguments
from graft._translation.recording import Recording
from graft._translation.row_wise import CallResult, row_wise

_RULES = row_rules.RULES | graph_rules.RULES
METADATA = {"device", "is_cuda", "is_cpu", "is_meta", "is_mps", "is_quantized", "is_mkldnn", "is_sparse_csr"} | {
    *("numel", "nelement", "len", "is_floating_point", "is_complex", "is_contiguous", "element_size", "get_device")
}
_OPERATORS = {"add", "sub", "mul", "truediv", "div", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"}
_NUMPYS_NAMES = {"axis": "dim", "keepdims": "keepdim"}


@cache
def _accepts(function: Callable[..., Any], positional: int, *names: str) -> bool:
    try:
        inspect.signature(function).bind(*range(positional), **dict.fromkeys(names))
    except TypeError:
        return False
    return True


@cache
def canonicalize(function: Any) -> tuple[str, Callable[..., Any], bool]:
    """Returns a function's plain name, its out-of-place form, and whether it changes its first argument in place."""
    name = getattr(function, "__name__", repr(function))
    if name == "__get__":
        return getattr(function.__self__, "__name__", name), function, False

    plain = name.strip("_")
    is_operator = name.startswith("__")
    if is_operator and plain[0] == "i" and plain[1:] in _OPERATORS:
        return plain[1:].replace("true", ""), getattr(torch.Tensor, f"__{plain[1:]}__"), True
    if plain != "setitem" and (is_operator or not name.endswith("_")):
        return {"truediv": "div", "true_divide": "div"}.get(plain, plain), function, False
    if hasattr(torch.Tensor, plain) and callable(getattr(torch.Tensor, plain)):
        return plain, getattr(torch.Tensor, plain), True

    def on_a_copy(first: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
        first = first.clone(memory_format=torch.contiguous_format)
        function(first, *args, **kwargs)
        return first

    return plain, on_a_copy, True


def saved_tensors_hooks() -> object:
    """Returns the hooks through which autograd saves tensors at this moment."""
    return torch._C._autograd._top_saved_tensors_default_hooks(True)


@contextmanager
def in_checkpoint(recording: Recording) -> Iterator[None]:
    """An activation checkpoint would run its function again in backward, where there are no rows.

    It does so only for tensors that were saved through its hooks, so these hooks take the place of its own.
    """
    was_in_one, recording.is_in_checkpoint = recording.is_in_checkpoint, True
    try:
        with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda saved: saved):
            yield
    finally:
        recording.is_in_checkpoint = was_in_one


def apply_rule(context: object, rule: Callable[..., Any], arguments: Arguments) -> Any:
    """Returns the rule's result, or None if the call is not its kind or has an argument that it does not take."""
    kwargs = {_NUMPYS_NAMES.get(name, name): value for name, value in arguments.kwargs.items()}
    if not _accepts(rule, len(arguments.args) + 1, *kwargs):
        return None
    return rule(context, *arguments.args, **kwargs)


def result_of(recording: Recording, name: str, function: Callable[..., Any], arguments: Arguments) -> CallResult:
    """For a call with nodes among its arguments. Raises Inexact if there is no rule."""
    result = apply_rule(recording, _RULES[name], arguments) if name in _RULES else None
    if result is None:
        return row_wise(name, function, arguments, recording.vertices)
    return CallResult(result, name in ("detach", "data") or (name == "getitem" and result is arguments.args[0]))
