"""What a pass leaves in the attributes of a model's modules."""

import copy
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from graft._translation.held_values import CONTAINERS, MODULE_INTERNALS, refill, remember_contents
from graft._translation.lazy import LazyTensor
from graft._translation.refusal import Inexact

_ABSENT = object()


def forget_caches(model: torch.nn.Module) -> None:
    """Clears the caches of PyG's layers with cached=True, which belong to the graph that they last saw."""
    for module in model.modules():
        vars(module).update({name: None for name in vars(module) if name.startswith("_cached_")})


def holds_rows(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(holds_rows, value.values() if isinstance(value, dict) else value))
    return isinstance(value, LazyTensor)


def _other_generators() -> object:
    return random.getstate(), np.random.get_state(legacy=False)["state"]["pos"]


class _Snapshot:
    """One module's attributes and buffers, as they were when the snapshot was taken."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.module = module
        self.buffers = dict(module._buffers)
        self.values = {name: value for name, value in vars(module).items() if name not in MODULE_INTERNALS}
        self.contents = {name: copy.copy(value) for name, value in self.values.items() if isinstance(value, CONTAINERS)}

    def changed(self) -> dict[str, Any]:
        now = vars(self.module).items()
        return {
            name: value
            for name, value in now
            if name not in MODULE_INTERNALS and value is not self.values.get(name, _ABSENT)
        }

    def put_back(self, name: str) -> None:
        if name in self.values:
            vars(self.module)[name] = self.values[name]
        else:
            del vars(self.module)[name]

    def put_back_all(self) -> None:
        for name in self.changed():
            self.put_back(name)
        self.module._buffers.update(self.buffers)


def remember_state(model: torch.nn.Module) -> Callable[[], None]:
    """Returns a function that undoes what a pass changes in the model, except that lazy layers keep their new sizes."""

    def is_lazy(module: torch.nn.Module) -> bool:
        return any(map(torch.nn.parameter.is_lazy, [*module._parameters.values(), *module._buffers.values()]))

    snapshots = [_Snapshot(module) for module in model.modules() if not is_lazy(module)]
    restore_contents = remember_contents(model)

    def restore() -> None:
        restore_contents()
        for snapshot in snapshots:
            snapshot.put_back_all()

    return restore


class StateGuard:
    """Removes the rows and caches that a model keeps after each pass, so that in between it is an ordinary module.

    A pass that is only traced leaves nothing changed, so that a model which counts its passes counts the real ones.
    """

    def __init__(self, model: torch.nn.Module) -> None:
        self._model = model
        self._kept: dict[tuple[torch.nn.Module, str], Any] = {}

    @contextmanager
    def during_pass(self, *, is_traced: bool) -> Iterator[None]:
        snapshots = [_Snapshot(module) for module in self._model.modules()]
        generators = is_traced and _other_generators()
        forget_caches(self._model)
        for (module, name), value in self._kept.items():
            vars(module)[name] = value
        restore_contents = remember_contents(self._model) if is_traced else None
        try:
            yield
        finally:
            if restore_contents:
                restore_contents()
            self._kept = {}
            replaced = [name for one in snapshots for name in self._restore(one, is_traced=is_traced)]

        if replaced:
            raise Inexact(f"it assigns a new tensor to its buffer '{replaced[0]}'; update it with copy_")
        if is_traced and generators != _other_generators():
            raise Inexact("it draws from Python's or NumPy's generator, which differs between ranks; use torch.rand")

    def _restore(self, before: _Snapshot, *, is_traced: bool) -> list[str]:
        """Restores one module, and returns the names of the buffers that the pass had replaced."""
        for name, value in before.changed().items():
            if name.startswith("_cached_") or holds_rows(value):
                self._kept[before.module, name] = value
                before.put_back(name)
        for name, content in before.contents.items():
            if holds_rows(before.values[name]):
                refill(before.values[name], content)

        buffers = before.module._buffers
        replaced = [name for name, old in before.buffers.items() if buffers[name] is not old]
        buffers.update(before.buffers)
        if is_traced:
            before.put_back_all()
        return replaced
