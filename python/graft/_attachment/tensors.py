"""The tensors that a script gets for the rows of all vertices or edges."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self
from weakref import WeakValueDictionary

import torch

from graft._attachment.graphs import ScriptGraph
from graft._translation.arguments import Arguments
from graft._translation.lazy import LazyTensor
from graft._translation.nodes import Node, Stages


@dataclass(eq=False)
class Expression:
    """A value that never changes, in two forms: as a node, and as the script's own call on whole tensors."""

    node: Node
    graph: ScriptGraph | None = None  # whose edges the node needs
    has_hop: bool = False
    function: Callable[..., Any] | None = None
    arguments: Arguments | None = None  # with expressions in place of the script's tensors
    position: int | None = None  # among the function's results, if it has several
    grad_enabled: bool = False
    vertices: torch.Tensor | None = None  # if the value is only these rows of the node
    whole: torch.Tensor | None = None  # once it is known
    whole_version: int | None = None  # if that is the script's own tensor
    on_reversed_edges: Expression | None = None  # once it is needed

    @property
    def needs_pass(self) -> bool:
        """If it does not, its whole value comes from its call. A rank does not know the order of all edges."""
        return self.node.edges is None and (self.has_hop or not self.node.is_constant)

    def call_on(self, arguments: Arguments, apply: Callable[..., Any] | None = None) -> torch.Tensor:
        assert self.function is not None
        with torch.set_grad_enabled(self.grad_enabled):
            result = apply(self.function, arguments) if apply else arguments.apply(self.function)
        return result if self.position is None else result[self.position]


class Memory:
    """What a tensor and its views have in common. Once torch has been given its `values`, it may change them."""

    def __init__(self, base: Expression, values: torch.Tensor | None = None) -> None:
        self.base = base
        self.tensors: WeakValueDictionary[int, ScriptTensor] = WeakValueDictionary()
        self.values = values
        self._version = -1 if values is None else values._version

    def hold(self, values: torch.Tensor) -> None:
        self.values, self._version = values, values._version

    def mark_as_changed(self) -> None:
        self._version = -1

    @property
    def is_changed(self) -> bool:
        """If it is, the expressions are out of date, and the tensors only stand for views of the `values`."""
        return self.values is not None and self.values._version != self._version


class Handler(Protocol):
    def plain(self, tensor: ScriptTensor) -> torch.Tensor: ...
    def record(self, function: Any, arguments: Arguments) -> Any: ...
    def dispatch(self, function: Any, arguments: Arguments) -> Any: ...
    def by_relation(self, x: Any, edge_index: Any, edge_type: Any, stages: Stages) -> torch.Tensor | None: ...


class ScriptTensor(LazyTensor):
    """It has the whole graph's shape, and its values are computed when the script needs them."""

    expression: Expression
    memory: Memory
    views: tuple[Expression, ...]  # the calls that lead from the memory's base to it
    handler: Handler

    def __new__(
        cls,
        handler: Handler,
        expression: Expression,
        size: torch.Size,
        device: torch.device,
        memory: Memory | None = None,
        views: tuple[Expression, ...] = (),
    ) -> Self:
        tensor: Self = torch.Tensor._make_wrapper_subclass(cls, size, dtype=expression.node.dtype, device=device)
        tensor.handler = handler
        tensor.become(expression, size, memory, views)
        return tensor

    def become(
        self, expression: Expression, size: torch.Size, memory: Memory | None = None, views: tuple[Expression, ...] = ()
    ) -> None:
        self.expression, self.node, self._size = expression, expression.node, size
        self.memory, self.views = memory or Memory(expression), views
        self.memory.tensors[id(self)] = self

    def view_of(self, values: torch.Tensor) -> torch.Tensor:
        for view in self.views:
            assert view.arguments is not None
            values = view.call_on(view.arguments._replace(args=(values, *view.arguments.args[1:])))
        return values

    @property
    def requires_grad(self) -> bool:
        values = self.memory.values
        if values is not None and self.memory.is_changed:
            return bool(self.view_of(values).requires_grad)
        return self.node.requires_grad

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        self.requires_grad_(value)

    __repr__ = torch.Tensor.__repr__

    def __deepcopy__(self, memo: dict[int, Any]) -> torch.Tensor:
        return copy.deepcopy(self.handler.plain(self), memo)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.handler.plain(self).__reduce_ex__(protocol)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        arguments = Arguments(args, kwargs or {})
        return _handler_of(arguments).record(function, arguments)

    @classmethod
    def __torch_dispatch__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        arguments = Arguments(args, kwargs or {})
        return _handler_of(arguments).dispatch(function, arguments)


def _handler_of(arguments: Arguments) -> Handler:
    return next(leaf.handler for leaf in arguments.leaves() if isinstance(leaf, ScriptTensor))
