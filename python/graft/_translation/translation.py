"""A torch.nn.Module as the engine's model."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from graft import _engine
from graft._errors import InputError
from graft._translation.calling import Convention
from graft._translation.lazy import Lazy
from graft._translation.nodes import ROWS, DatasetWeights, EdgeSet, Features, Ids, Node, Side
from graft._translation.recorder import Recorder
from graft._translation.refusal import Inexact
from graft._translation.row_wise import reshape, rows_of_table

_LARGEST_EXACT_INTEGER = 2**24  # the engine holds weights as float32
_ABSENT = object()


def _holds_rows(value: object) -> bool:
    return isinstance(value, Lazy) or (type(value) in (tuple, list) and any(map(_holds_rows, value)))  # type: ignore[call-overload]


def forget_caches(model: torch.nn.Module) -> None:
    """What PyG's layers with cached=True hold is of the graph that they last saw."""
    for module in model.modules():
        vars(module).update({name: None for name in vars(module) if name.startswith("_cached_")})


def _refuse_inexact_state(name: str, tensor: torch.Tensor) -> None:
    if tensor.is_floating_point():
        if tensor.dtype != torch.float32:
            raise InputError(
                f"the model's '{name}' is {tensor.dtype}, and Graft computes in float32; call float() on it"
            )
    elif tensor.numel() > 0 and tensor.long().abs().max() > _LARGEST_EXACT_INTEGER:
        raise InputError(f"the model's '{name}' has integers above 2**24; register it with persistent=False")


class Translation:
    """For one plan. The engine shares `parameters` and `buffers` with the module, and calls `forward`."""

    def __init__(self, model: torch.nn.Module, graph: _engine.DatasetInfo, *, has_chance: bool = True) -> None:
        self._model = model.cpu()  # where it is traced
        self._device = torch.device("cpu")
        self._graph = graph
        self._has_chance = has_chance
        self._call = Convention(model)
        self._edges = EdgeSet(graph, graph.edges)
        self._kept: dict[tuple[torch.nn.Module, str], Any] = {}

        self.parameters = list(model.named_parameters())
        names = {name for name, _ in self.parameters}
        state = model.state_dict(keep_vars=True)
        # A parameter that is shared is trained under its first name, and saved under all.
        self.buffers = [
            (name, value) for name, value in state.items() if name not in names and isinstance(value, torch.Tensor)
        ]
        for name, tensor in self.parameters + self.buffers:
            _refuse_inexact_state(name, tensor)

    def forward(self, engine_pass: _engine.Pass, training: bool) -> torch.Tensor:
        recorder = Recorder(self._model, self._graph, engine_pass, has_chance=self._has_chance)
        if recorder.device != self._device:
            self._device = recorder.device
            self._model.to(self._device)
        self._model.train(training)

        x = recorder.lazy(Features(self._graph.features))
        edge_index = recorder.lazy(
            Ids(self._edges, (2, ROWS), torch.tensor([[Side.SOURCE.value], [Side.TARGET.value]]))
        )
        edge_weight = recorder.lazy(DatasetWeights(self._edges)) if self._graph.weighted else None
        try:
            with self._own_attributes(), recorder:
                result = self._call(self._model, x, edge_index, edge_weight)
            return recorder.scores(self._matrix_of(recorder.node_of(result)))
        except Inexact as reason:
            raise recorder.refusal(reason) from reason

    def _matrix_of(self, result: object) -> Node:
        if isinstance(result, torch.Tensor) and result.shape[:1] == (self._graph.vertices,):
            result = rows_of_table(result, 0)
        if not isinstance(result, Node) or result.edges is not None or result.axis != 0 or len(result.shape) > 2:
            raise Inexact("it must return one tensor, with a row of scores for each vertex")
        if result.dtype != torch.float32:
            raise Inexact(f"it returns {result.dtype}, and scores are float32")
        return reshape(result, (ROWS, result.width))

    @contextmanager
    def _own_attributes(self) -> Iterator[None]:
        """Rows that the model keeps in its attributes are there during passes alone, and so are no other caches."""
        modules = list(self._model.modules())
        before = [(dict(vars(module)), dict(module._buffers)) for module in modules]
        forget_caches(self._model)
        for (module, name), value in self._kept.items():
            vars(module)[name] = value
        try:
            yield
        finally:
            self._kept = {}
            replaced_buffers = []
            for module, (attributes, buffers) in zip(modules, before, strict=True):
                self._take_rows_out(module, attributes)
                replaced_buffers += [name for name, old in buffers.items() if module._buffers[name] is not old]
                module._buffers.update(buffers)
        if replaced_buffers:
            raise Inexact(f"it assigns a new tensor to its buffer '{replaced_buffers[0]}'; update it with copy_")

    def _take_rows_out(self, module: torch.nn.Module, before: dict[str, Any]) -> None:
        for name, value in list(vars(module).items()):
            if value is not before.get(name, _ABSENT) and (name.startswith("_cached_") or _holds_rows(value)):
                self._kept[module, name] = value
                if name in before:
                    vars(module)[name] = before[name]
                else:
                    del vars(module)[name]
