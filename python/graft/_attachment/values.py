"""From a script's lazy tensors to values."""

from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import torch

from graft._attachment import whole_calls
from graft._attachment.executor import Executor
from graft._attachment.known_tensors import KnownTensors
from graft._attachment.shares import Share
from graft._attachment.tensors import Expression, ScriptTensor
from graft._errors import InputError
from graft._translation.lazy import size_of
from graft._translation.nodes import Full
from graft._translation.refusal import CHANGED_DATA


class Values:
    """All that it does may be collective."""

    def __init__(self, executor: Executor, known: KnownTensors) -> None:
        self.executor = executor
        self.live: WeakValueDictionary[int, ScriptTensor] = WeakValueDictionary()  # that the script may yet ask for
        self.gathered_bytes = 0
        self._known = known

    def share_of(self, expression: Expression, purpose: str) -> Share:
        graph = expression.graph or self._known.any_graph()
        wanted_later = [one.node for one in self.live.values() if one.expression.whole is None]
        return self.executor.share_of(expression.node, graph, wanted_later, purpose, expression.vertices)

    def whole(self, expression: Expression) -> torch.Tensor:
        """It must not be changed."""
        if expression.whole is not None:
            if expression.whole_version not in (None, expression.whole._version):
                raise InputError(CHANGED_DATA)
            return expression.whole

        def keep(whole: torch.Tensor) -> None:
            expression.whole = whole

        return self._kept_if_shared(lambda: self._compute(expression), keep)

    def whole_of_constant(self, constant: Expression) -> torch.Tensor:
        if constant.whole is None and constant.needs_pass and constant.graph is not None:
            constant.whole = self.executor.whole_once(constant.node, constant.graph).to(self._known.device)
        return self.whole(constant)

    def plain(self, value: Any) -> Any:
        """A plain tensor in place of a lazy one, which may be changed in place. Anything else is left as it is."""
        if not isinstance(value, ScriptTensor):
            return value
        memory = value.memory
        if memory.values is not None:
            return value.view_of(memory.values)
        with torch.enable_grad():
            values = self._kept_if_shared(lambda: self.whole(memory.base).clone(), memory.hold)
        return value.view_of(values)

    def _kept_if_shared(
        self, compute: Callable[[], torch.Tensor], keep: Callable[[torch.Tensor], None]
    ) -> torch.Tensor:
        """What one rank has computed alone must not become part of a loss that all ranks have."""
        times_alone = self.executor.times_alone
        value = compute()
        if self.executor.times_alone == times_alone or not value.requires_grad:
            keep(value)
        return value

    def _compute(self, expression: Expression) -> torch.Tensor:
        node = expression.node
        if isinstance(node, Full):
            size = size_of(node, self._known.vertices)
            return torch.full(size, node.value, dtype=node.dtype, device=self._known.device)
        if expression.needs_pass:
            with torch.enable_grad():
                whole = self.share_of(expression, "gather").gather(expression.vertices).to(self._known.device)
            self.gathered_bytes += whole.nbytes
            return whole
        if (dots := whole_calls.pair_dots(expression, self._whole_or_same)) is not None:
            return dots
        assert expression.arguments is not None
        return expression.call_on(expression.arguments.map(self._whole_or_same), whole_calls.apply)

    def _whole_or_same(self, value: Any) -> Any:
        return self.whole(value) if isinstance(value, Expression) else value
