"""Applies the rules to a script's call, and keeps the call beside its nodes."""

from collections.abc import Callable
from typing import Any

import torch

from graft._attachment import script_rules
from graft._attachment.graphs import FromOtherGraph, ScriptGraph
from graft._attachment.known_tensors import KnownTensors
from graft._attachment.recording import ScriptRecording
from graft._attachment.tensors import Expression, ScriptTensor
from graft._attachment.values import Values
from graft._translation.arguments import Arguments
from graft._translation.nodes import Degree, Full, Node, Selection
from graft._translation.patterns import strip_views
from graft._translation.refusal import Inexact
from graft._translation.row_wise import CallResult, call
from graft._translation.rules import apply_rule, result_of


class Expressions:
    def __init__(self, recording: ScriptRecording, known: KnownTensors, values: Values) -> None:
        self._recording = recording
        self._known = known
        self._values = values
        self._of_constants: dict[Node, Expression] = {}  # so that their whole values are computed once
        self._copies: dict[tuple[int, int, bool], tuple[torch.Tensor, torch.Tensor]] = {}  # with their originals

    def forget_copies(self) -> None:
        self._copies.clear()

    def of_call(self, name: str, function: Callable[..., Any], given: Arguments) -> tuple[Any, bool]:
        """Returns an expression, several or a plain tensor, and whether that is a view. Raises Inexact without a rule."""
        lazy = [leaf for leaf in given.leaves() if isinstance(leaf, ScriptTensor)]
        if not lazy and name in script_rules.SPARSE_PRODUCTS and not script_rules.is_sparse_product(name, given):
            return given.apply(function), False
        arguments = script_rules.with_row_counts(name, given, self._known.vertices).map(self._lasting)
        operands = [leaf for leaf in arguments.leaves() if isinstance(leaf, Expression)]
        if script_rules.is_sparse_product(name, given):
            graph = self._known.graph_of_matrix(given.args[0]) if len(given.args[0]) == self._known.vertices else None
            nodes = arguments.map(lambda leaf: _node_in(graph, leaf))
            return script_rules.sparse_product(self._known, *nodes.args, **nodes.kwargs), False

        on_edges = [one.graph for one in operands if one.node.edges is not None]
        self._recording.graph = graph = next((one for one in (*on_edges, *(one.graph for one in operands)) if one), None)
        nodes = arguments.map(lambda leaf: _node_in(graph, leaf))
        result, is_view = self._recording.constants.result_of(
            function, nodes, lambda: self._result_of(name, function, nodes, has_rows=bool(lazy))
        )
        if isinstance(result, torch.Tensor):
            return result, False

        def expression_for(node: Node, position: int | None) -> Expression:
            if node.requires_grad and not torch.is_grad_enabled() and name in ("clone", "dropout"):
                node = call(torch.detach, node)
            if same := next((one for one in operands if one.node is node), None) or self._of_constants.get(node):
                return same
            is_sum = bool(on_edges) and node.edges is None and not isinstance(node, Full)
            if is_sum and graph is not None:
                self._known.admit(graph)
            if node.edges is not None and not node.edges.is_counted:
                self._count_edges(node, arguments)
            has_hop = (is_sum and not isinstance(strip_views(node), Degree)) or any(one.has_hop for one in operands)
            if isinstance(node, Full):
                made = Expression(node, node.edges and _graph_of(node))
            else:
                made = Expression(node, graph, has_hop, function, arguments, position, torch.is_grad_enabled())
            if not self._recording.constants.may_change(node) and not has_hop:
                self._of_constants[node] = made
            return made

        if isinstance(result, Node):
            return expression_for(result, None), is_view
        return type(result)([expression_for(node, position) for position, node in enumerate(result)]), is_view

    def _result_of(self, name: str, function: Callable[..., Any], nodes: Arguments, *, has_rows: bool) -> CallResult:
        if has_rows:
            return result_of(self._recording, name, function, nodes)
        if (made := apply_rule(self._recording, script_rules.FACTORIES[name], nodes)) is None:
            raise Inexact(f"`{name}` makes a tensor without one axis of rows")
        return CallResult(made)

    def _count_edges(self, node: Node, arguments: Arguments) -> None:
        """The script may compute with the number of edges that it has picked or added."""
        edges = node.edges
        assert edges is not None
        if isinstance(edges, Selection):
            masks = (leaf for leaf in reversed(arguments.leaves()) if isinstance(leaf, Expression | torch.Tensor))
            mask = next(masks)
            edges.count = int((self._values.whole(mask) if isinstance(mask, Expression) else mask).sum())
        edges.is_counted = True

    def _lasting(self, value: Any) -> Any:
        """A value is computed later than it is recorded, perhaps after an update. So it reads copies."""
        if isinstance(value, ScriptTensor):
            return value.expression
        if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
            return value
        if self._known.is_of_data(value) and not value.requires_grad:
            return value
        key = id(value), -1 if value.is_inference() else value._version, torch.is_grad_enabled()
        if key not in self._copies or value.is_inference():
            self._copies[key] = value, value.clone()
        return self._copies[key][1]


def _graph_of(node: Node) -> ScriptGraph:
    assert node.edges is not None and isinstance(node.edges.graph, ScriptGraph)
    return node.edges.graph


def _node_in(graph: ScriptGraph | None, leaf: Any) -> Any:
    """The node for an argument of a call that is computed in a pass over `graph`."""
    if not isinstance(leaf, Expression):
        return leaf
    if leaf.graph is None or leaf.graph is graph or leaf.node.edges is not None:
        return leaf.node
    return FromOtherGraph(leaf.node, leaf.graph)
