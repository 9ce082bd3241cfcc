"""Tensors that a model or a loss reads from globals and closures. Each rank has its own, so they must be alike."""

import inspect
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from graft._errors import InputError

_LIBRARIES = ("torch", "torch_geometric", "numpy", "graft")
_TOLERANCE = 1e-5  # hosts may round differently


def _is_users(function: object) -> bool:
    return inspect.isfunction(function) and (function.__module__ or "").partition(".")[0] not in _LIBRARIES


def _values_read_by(function: Any, seen: set[object]) -> Iterator[tuple[str, Any]]:
    if not _is_users(function) or function in seen:
        return
    seen.add(function)
    values = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            values[name] = cell.cell_contents
    for name, value in values.items():
        yield f"'{name}', which {function.__qualname__} reads,", value
        yield from _values_read_by(value, seen)


def _values_outside(model: object, loss: object) -> Iterator[tuple[str, Any]]:
    if isinstance(loss, torch.nn.Module):
        yield from ((f"the loss's '{name}'", value) for name, value in loss.state_dict().items())
    parts = [part for one in (model, loss) if isinstance(one, torch.nn.Module) for part in one.modules()]
    kinds = dict.fromkeys(kind for part in parts for kind in type(part).__mro__)
    seen: set[object] = set()
    for member in (loss, *(member for holder in (*kinds, *parts) for member in vars(holder).values())):
        yield from _values_read_by(member, seen)


def fingerprints_of(model: object, loss: object) -> dict[str, float]:
    """A weighted sum of each, by its description. A parameter of the model is rank 0's on all ranks, and has none."""
    own = {id(one) for one in model.parameters()} if isinstance(model, torch.nn.Module) else set()
    fingerprints = {}
    for description, value in _values_outside(model, loss):
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            value = torch.from_numpy(value.astype(np.float32))
        if type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided and id(value) not in own:
            entries = value.detach().cpu().flatten().float().nan_to_num(0, 1, 1)
            weights = torch.rand(len(entries), generator=torch.Generator().manual_seed(0))
            fingerprints[description] = entries.mul(weights).sum(dtype=torch.float64).item()
    return fingerprints


def require_alike(own: Mapping[str, float], of_first: Mapping[str, float]) -> None:
    for description in sorted(own.keys() & of_first.keys()):
        if not math.isclose(own[description], of_first[description], rel_tol=_TOLERANCE, abs_tol=_TOLERANCE):
            raise InputError(
                f"{description} differs from rank 0's; seed the generator before it is drawn, or keep it in the model"
            )
