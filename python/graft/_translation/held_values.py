"""The tensors, arrays and numbers that a module holds, wherever it keeps them."""

import base64
import copy
import io
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from graft._translation.lazy import LazyTensor

MODULE_INTERNALS = set(vars(torch.nn.Module()))
CONTAINERS = (list, dict, set, deque)

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


class Slot(NamedTuple):
    path: str
    holder: Any  # The holder is a dict, list or tuple.
    key: Any
    is_in_user_object: bool  # Such an object is no module, and the script may use it for other things.

    @property
    def value(self) -> Any:
        return self.holder[self.key]


def _is_user_object(value: object) -> bool:
    """Whether `value` is an object of one of the user's own classes, and neither a module nor a tensor."""
    if not isinstance(getattr(value, "__dict__", None), dict) or isinstance(value, torch.nn.Module | torch.Tensor):
        return False
    module = type(value).__module__
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] not in sys.stdlib_module_names and not file.startswith(_INSTALLED)


def _slots_in(value: Any, path: str, is_in_user_object: bool, seen: set[int]) -> Iterator[Slot]:
    if isinstance(value, torch.nn.Module):
        holders = [value._parameters, value._buffers, value._modules, vars(value)]
    elif isinstance(value, dict | list | tuple):
        holders = [value]
    elif _is_user_object(value):
        holders, is_in_user_object = [vars(value)], True
    else:
        return
    if id(value) in seen:
        return
    seen.add(id(value))
    for holder in holders:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            if key not in MODULE_INTERNALS and not str(key).startswith("_cached_"):
                yield (slot := Slot(f"{path}.{key}" if path else str(key), holder, key, is_in_user_object))
                yield from _slots_in(slot.value, slot.path, is_in_user_object, seen)


def slots_of(model: torch.nn.Module) -> list[Slot]:
    """Lists all that the model holds, also in containers, the user's objects and unregistered modules.

    PyG's caches are left out.
    """
    return list(_slots_in(model, "", False, set()))


def _memory_of(value: Any) -> torch.Tensor | None:
    """Returns a tensor that shares the memory of a tensor or array, and whose changes autograd does not see."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.flags.writeable and value.flags.forc:
        return torch.from_numpy(value) if value.dtype.isnative else None
    if isinstance(value, torch.Tensor) and not isinstance(value, LazyTensor) and not torch.nn.parameter.is_lazy(value):
        return value.data if value.layout == torch.strided else None
    return None


def _overwrite(memory: torch.Tensor, values: torch.Tensor) -> bool:
    """Copies `values` into `memory`, or returns False if their shapes or dtypes differ."""
    if (memory.shape, memory.dtype) != (values.shape, values.dtype):
        return False
    if not torch.equal(memory, values.to(memory.device)):
        memory.copy_(values)
    return True


def refill(container: Any, content: Any) -> None:
    container.clear()
    (container.update if isinstance(container, dict | set) else container.extend)(content)


def remember_contents(model: torch.nn.Module) -> Callable[[], None]:
    """Returns a function that undoes changes in place to all that the model holds, except its parameters."""
    values = [slot.value for slot in slots_of(model) if not isinstance(slot.value, torch.nn.Parameter)]
    before = [(memory, memory.clone()) for memory in map(_memory_of, values) if memory is not None]
    holders = (vars(value) if _is_user_object(value) else value for value in values)
    containers = [(one, copy.copy(one)) for one in holders if isinstance(one, CONTAINERS)]

    def restore() -> None:
        for container, content in containers:
            refill(container, content)
        for memory, content in before:
            _overwrite(memory, content)

    return restore


def _slots_to_send(model: torch.nn.Module, with_weights: bool) -> list[Slot]:
    saved = {id(value) for value in ({} if with_weights else model.state_dict(keep_vars=True)).values()}
    return [slot for slot in slots_of(model) if id(slot.value) not in saved]


def pack(model: torch.nn.Module, *, with_weights: bool = False) -> str:
    """Serializes what the model holds, except tensors that a pass has computed with a gradient.

    The weights are all that its state_dict has.
    """
    values = {}
    for slot in _slots_to_send(model, with_weights):
        if isinstance(slot.value, np.number) or type(slot.value) in (bool, int, float):
            if not slot.is_in_user_object:
                values[slot.path] = slot.value.item() if isinstance(slot.value, np.number) else slot.value
        elif (memory := _memory_of(slot.value)) is not None and getattr(slot.value, "grad_fn", None) is None:
            values[slot.path] = memory.to("cpu", copy=True)
    file = io.BytesIO()
    torch.save(values, file)
    return base64.b64encode(file.getvalue()).decode()


def unpack(text: str, model: torch.nn.Module, *, with_weights: bool = False) -> None:
    """Gives the model the values that `pack` has found in another of its kind."""
    values = torch.load(io.BytesIO(base64.b64decode(text)), weights_only=True)
    for slot in (slot for slot in _slots_to_send(model, with_weights) if slot.path in values):
        own, given = slot.value, values[slot.path]
        if isinstance(given, torch.Tensor):
            if (memory := _memory_of(own)) is not None and _overwrite(memory, given):
                continue
            given = given.numpy() if isinstance(own, np.ndarray) else given.to(getattr(own, "device", "cpu"))
        elif isinstance(own, int | float | np.number) and own == given:
            continue
        if not isinstance(slot.holder, tuple):
            slot.holder[slot.key] = given
