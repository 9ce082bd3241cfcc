"""What the rules see of an attached model."""

from typing import Any

import torch

from graft import _engine
from graft._attachment.graphs import ScriptGraph
from graft._attachment.known_tensors import KnownTensors
from graft._attachment.tensors import Expression, Handler, Memory, ScriptTensor
from graft._attachment.values import Values
from graft._translation import patterns
from graft._translation.constants import ConstantCache
from graft._translation.lazy import size_of
from graft._translation.nodes import ROWS, DropoutMask, Node, Stages
from graft._translation.recording import Recording, ShowStatistics
from graft._translation.refusal import Inexact
from graft._translation.row_wise import call, reshape


class ScriptRecording(Recording):
    def __init__(self, handler: Handler, known: KnownTensors, constants: ConstantCache, values: Values) -> None:
        super().__init__(known.vertices, known.device, constants)
        self.graph: ScriptGraph | None = None  # of the call that is being recorded
        self._handler = handler
        self._known = known
        self._values = values
        self._norms: dict[ShowStatistics, Expression | None] = {}  # that have not shown their statistics yet

    def tensor_for(
        self, expression: Expression, memory: Memory | None = None, views: tuple[Expression, ...] = ()
    ) -> ScriptTensor:
        size = [*size_of(expression.node, self.vertices)]
        if expression.vertices is not None:
            size[expression.node.axis] = len(expression.vertices)
        tensor = ScriptTensor(self._handler, expression, torch.Size(size), self.device, memory, views)
        self.watch(tensor)
        return tensor

    def watch(self, tensor: ScriptTensor) -> None:
        if not tensor.node.is_constant:
            self._values.live[id(tensor)] = tensor

    def lazy(self, node: Node) -> ScriptTensor:
        expression = Expression(node, self.graph)
        self._norms.update({show: expression for show, its in self._norms.items() if its is None})
        return self.tensor_for(expression)

    def node_of(self, value: Any) -> Any:
        return value.node if isinstance(value, ScriptTensor) else value

    def by_relation(self, x: Any, edge_index: Any, edge_type: Any, stages: Stages) -> torch.Tensor | None:
        return self._handler.by_relation(x, edge_index, edge_type, stages)

    def next_key(self) -> int:
        """It follows torch's generator, so the script's seed decides it."""
        return int(torch.randint(2**62, ()))

    def next_dropout_mask(self, probability: float) -> DropoutMask:
        return DropoutMask(probability, str(self.next_key()), 1)

    def sum_of_rows(self, node: Node) -> torch.Tensor:
        rows = node if node.axis == 0 else call(torch.movedim, node, node.axis, 0)
        if node.edges is not None:
            if self.graph is None or not self._known.is_admitted(self.graph) or node.dtype != torch.float32:
                raise Inexact("it sums over pairs that carry no messages")
            rows = reshape(patterns.sum_into_targets(reshape(rows, (ROWS, rows.width))), rows.shape)
        share = self._values.share_of(Expression(rows, self.graph), "sum")
        total = share.plan.sum(share.own_rows().sum(0, keepdim=True)).movedim(0, node.axis).to(self.device)
        return total if total.is_floating_point() else total.double()

    def statistics_of(self, matrix: Node, show: ShowStatistics) -> ShowStatistics:
        def show_once(statistics: _engine.Statistics) -> None:
            if self._norms.pop(show_once, None) is not None:
                show(statistics)

        self._norms[show_once] = None
        return show_once

    def finish(self, results: list[Expression]) -> None:
        """At the end of a call: batch norms must have updated their running statistics by then."""
        self._selections.clear()
        while self._norms:
            expression = results.pop() if results else next(reversed(self._norms.values()))
            assert expression is not None
            self._values.share_of(expression, "norm")

    def forget(self) -> None:
        """After a call that has failed."""
        self._norms.clear()
