"""The tensors, arrays and numbers that a module holds, wherever it keeps them."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from graft._translation.lazy import Lazy

TORCHS_OWN = set(vars(torch.nn.Module()))


class Slot(NamedTuple):
    path: str
    holder: Any  # a dict, list or tuple
    key: Any

    @property
    def value(self) -> Any:
        return self.holder[self.key]


def _slots_in(value: Any, path: str, seen: set[int]) -> Iterator[Slot]:
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, torch.nn.Module):
        holders = (value._parameters, value._buffers, value._modules, vars(value))
        places = [(holder, key) for holder in holders for key in holder if key not in TORCHS_OWN]
    else:
        places = [(value, key) for key in (value if isinstance(value, dict) else range(len(value)))]
    for holder, key in places:
        slot = Slot(f"{path}.{key}" if path else key, holder, key)
        if str(key).startswith("_cached_"):
            continue
        if isinstance(slot.value, torch.nn.Module | dict | list | tuple):
            yield from _slots_in(slot.value, slot.path, seen)
        else:
            yield slot


def slots_of(model: torch.nn.Module) -> list[Slot]:
    """Also those in containers, and in modules that it has not registered. PyG's caches are left out."""
    return list(_slots_in(model, "", set()))


def _memory_of(value: Any) -> torch.Tensor | None:
    """Of a tensor or an array that has values. Autograd does not see a change to it."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.flags.writeable and value.flags.forc:
        return torch.from_numpy(value) if value.dtype.isnative else None
    if isinstance(value, torch.Tensor) and not isinstance(value, Lazy) and not torch.nn.parameter.is_lazy(value):
        return value.data
    return None


def _overwrite(memory: torch.Tensor, values: torch.Tensor) -> bool:
    """False if they do not fit."""
    if (memory.shape, memory.dtype) != (values.shape, values.dtype):
        return False
    if not torch.equal(memory, values.to(memory.device)):
        memory.copy_(values)
    return True


@contextmanager
def keeping_contents(model: torch.nn.Module) -> Iterator[None]:
    """Undoes changes in place to all but its parameters."""
    values = [slot.value for slot in slots_of(model) if not isinstance(slot.value, torch.nn.Parameter)]
    before = [(memory, memory.clone()) for memory in map(_memory_of, values) if memory is not None]
    try:
        yield
    finally:
        for memory, content in before:
            _overwrite(memory, content)


def _unsaved_slots(model: torch.nn.Module) -> list[Slot]:
    saved = {id(value) for value in model.state_dict(keep_vars=True).values() if isinstance(value, torch.Tensor)}
    return [slot for slot in slots_of(model) if id(slot.value) not in saved]


def pack(model: torch.nn.Module) -> str:
    """Those outside its state_dict, without what an earlier pass has computed with a gradient."""
    values = {}
    for slot in _unsaved_slots(model):
        if isinstance(slot.value, np.number):
            values[slot.path] = slot.value.item()
        elif type(slot.value) in (bool, int, float):
            values[slot.path] = slot.value
        elif (memory := _memory_of(slot.value)) is not None and getattr(slot.value, "grad_fn", None) is None:
            values[slot.path] = memory.to("cpu", copy=True)
    file = io.BytesIO()
    torch.save(values, file)
    return base64.b64encode(file.getvalue()).decode()


def unpack(text: str, model: torch.nn.Module) -> None:
    """Gives the model the values that `pack` has found in another of its kind."""
    values = torch.load(io.BytesIO(base64.b64decode(text)), weights_only=True)
    for slot in (slot for slot in _unsaved_slots(model) if slot.path in values):
        own, given = slot.value, values[slot.path]
        if isinstance(given, torch.Tensor):
            if (memory := _memory_of(own)) is not None and _overwrite(memory, given):
                continue
            given = given.numpy() if isinstance(own, np.ndarray) else given.to(getattr(own, "device", "cpu"))
        elif isinstance(own, int | float | np.number) and own == given:
            continue
        if not isinstance(slot.holder, tuple):
            slot.holder[slot.key] = given
