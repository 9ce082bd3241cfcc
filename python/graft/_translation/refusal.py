"""Why a model cannot be exact, and where in its code."""

import linecache
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import torch

from graft._errors import InputError

# A refusal names a line outside these modules, since they only do what a layer asks of them.
LIBRARY_MODULES = (
    "graft.",
    "torch.",
    "torch_geometric.utils",
    "torch_geometric.nn.aggr",
    "torch_geometric.experimental",
)
_GENERATED = ("propagate", "edge_updater", "aggregate", "collect", "edge_collect")

HOOK_REASON = "a hook on a gradient would see one rank's part of it; change the gradients in a Session, after backward"
ATTACH_REMEDY = "or keep your own loop with graft.attach, which runs any model"
CHANGED_DATA = "a tensor of the data has been changed in place since the model read it; change a copy of it"
SPARSE_REMEDY = "send the rows along edge_index, as SimpleConv()(x, edge_index, edge_weight) does"
SPARSE_REASON = f"it computes with a sparse matrix, which Graft cannot cut; {SPARSE_REMEDY}"


class Inexact(Exception):
    """Says why a model cannot run exactly. `refusal` adds the module and the line to the reason."""


class TowardsSources(Inexact):
    """The call would be exact on the reversed edges."""


def calling_frames() -> Iterator[FrameType]:
    """Yields the stack's frames, from the innermost up to the start of the model's pass."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_qualname != "CallingConvention.__call__":
        yield frame
        frame = frame.f_back


def calling_modules(paths: dict[int, str]) -> Iterator[torch.nn.Module]:
    """Yields the model's modules whose code is running, from the innermost. The keys of `paths` are their ids."""
    for frame in calling_frames():
        if frame.f_code.co_varnames[:1] == ("self",) and id(module := frame.f_locals.get("self")) in paths:
            yield module


def refusal(model: torch.nn.Module, paths: dict[int, str], reason: object) -> InputError:
    modules = [*calling_modules(paths), model]
    culprit = next(module for module in modules if not type(module).__module__.startswith("torch_geometric.nn.aggr"))
    place = type(culprit).__name__ + (f" at '{paths[id(culprit)]}'" if culprit is not model else "")

    for frame in calling_frames():
        file = frame.f_code.co_filename
        if (
            not frame.f_globals.get("__name__", "").startswith(LIBRARY_MODULES)
            and frame.f_code.co_name not in _GENERATED
        ):
            line = linecache.getline(file, frame.f_lineno).strip()
            place += f", {file}:{frame.f_lineno} ({line})" if line else f", {file}:{frame.f_lineno}"
            break
    return InputError(f"the model cannot run exactly on a graph that is cut: {place}: {reason}; {ATTACH_REMEDY}")


@contextmanager
def refusing_changed_passes() -> Iterator[None]:
    """Turns the engine's error for a pass that departs from the traced one into an InputError.

    In a built-in model that would be a bug of Graft's. A user's module is input.
    """
    try:
        yield
    except RuntimeError as error:
        change, is_changed, _ = str(error).partition(" when it was traced")
        if not is_changed:
            raise
        raise InputError(
            f"the model cannot run exactly, since a plan is for one computation and its passes differ ({change} "
            "before); train each phase with a call of its own, and compute what it keeps for later passes beforehand; "
            f"{ATTACH_REMEDY}"
        ) from error
