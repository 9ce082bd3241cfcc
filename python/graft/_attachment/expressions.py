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
from graft._translation.lazy import RowCount
from graft._translation.nodes import (
    ByRelation,
    Degree,
    EdgeSet,
    Features,
    FixedRows,
    Full,
    Ids,
    Node,
    Selection,
    Stages,
    Transform,
    VertexType,
    WithLoops,
    is_vertex_matrix,
)
from graft._translation.patterns import strip_views
from graft._translation.refusal import Inexact, TowardsSources
from graft._translation.row_wise import CallResult, call, rows_of_table
from graft._translation.rules import apply_rule, canonicalize, result_of


class Expressions:
    def __init__(self, recording: ScriptRecording, known: KnownTensors, values: Values) -> None:
        self._recording = recording
        self._known = known
        self._values = values
        self._of_constants: dict[Node, Expression] = {}  # so that their whole values are computed once
        self._fixed: dict[Node, Expression] = {}  # by the constant that they stand for
        self._copies: dict[tuple[int, int, bool], tuple[torch.Tensor, torch.Tensor]] = {}  # with their originals

    def forget_copies(self) -> None:
        self._copies.clear()

    def of_call(self, name: str, function: Callable[..., Any], given: Arguments) -> tuple[Any, bool]:
        """Returns an expression, several or a plain tensor, and whether that is a view. It may raise Inexact."""
        arguments = script_rules.with_row_counts(name, given, self._known.vertices).map(self._lasting)
        if script_rules.is_sparse_product(name, given):
            return self._of_sparse_product(*arguments.args, **arguments.kwargs), False
        try:
            return self._of_call(name, function, arguments)
        except TowardsSources:
            return self._of_call(name, function, arguments.map(self._on_reversed_edges))

    def of_table(self, table: torch.Tensor, vertex_type: VertexType | None) -> Expression:
        copy = self._lasting(table)
        return Expression(rows_of_table(copy, 0, vertex_type), whole=copy)

    def by_relation(self, x: Any, edge_index: torch.Tensor, edge_type: torch.Tensor, stages: Stages) -> Expression:
        """Raises Inexact if the engine does not have it."""
        graph = self._known.graph_with_relations(edge_index, edge_type)
        rows, stages = self._matrix_in(graph, self._lasting(x)), Stages(*map(self._lasting, stages))
        return Expression(ByRelation.of(rows, stages, graph.relations), graph, has_hop=True)

    def _of_sparse_product(
        self, matrix: torch.Tensor, rows: Any, reduce: str = "sum", *_: Any, **__: Any
    ) -> Expression:
        """For torch.sparse.mm(adj_t, x)."""
        if matrix.shape != (self._known.vertices,) * 2 or matrix.requires_grad:
            raise Inexact("the sparse product is not of a constant adjacency")
        graph = self._known.graph_of_matrix(matrix)
        node = self._matrix_in(graph, rows)

        def product() -> CallResult:
            return CallResult(Transform(node, Stages(script_rules.reduction_for(graph, reduce))))

        result = self._recording.constants.result_of((graph, reduce), Arguments((node,), {}), product)
        return Expression(result.nodes, graph, has_hop=True)

    def _matrix_in(self, graph: ScriptGraph, rows: Any) -> Node:
        if type(rows) is torch.Tensor and rows.layout == torch.strided and rows.shape[:1] == (graph.vertices,):
            rows = Expression(rows_of_table(rows, 0))
        node: Node = self._node_in(graph, rows, is_read_by_constant=True)
        if not is_vertex_matrix(node):
            raise Inexact("the product is not of a float32 matrix with a row for each vertex")
        return node

    def _of_call(self, name: str, function: Callable[..., Any], arguments: Arguments) -> tuple[Any, bool]:
        leaves, constants = arguments.leaves(), self._recording.constants
        operands = [leaf for leaf in leaves if isinstance(leaf, Expression)]
        on_edges = [one.graph for one in operands if one.node.edges is not None]
        graphs = (*on_edges, *(one.graph for one in operands if one.has_hop), *(one.graph for one in operands))
        self._recording.graph = graph = next(filter(None, graphs), None)
        is_constant = name != "dropout" and not any(
            constants.may_change(getattr(leaf, "node", leaf)) for leaf in leaves
        )
        nodes = arguments.map(lambda leaf: self._node_in(graph, leaf, is_read_by_constant=is_constant))
        result, is_view = constants.result_of(
            function, nodes, lambda: self._result_of(name, function, nodes, has_rows=bool(operands))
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
                self._count_edges(node.edges, leaves)
            if isinstance(node, Full):
                return Expression(node, _graph_of(node.edges) if node.edges else None)

            is_hop, is_fixed = is_sum and not isinstance(strip_views(node), Degree), not constants.may_change(node)
            follows_hop = any(one.has_hop for one in operands)
            made = Expression(
                node, graph, is_hop or follows_hop, function, arguments, position, torch.is_grad_enabled()
            )
            if is_fixed and is_hop and not follows_hop and node.width == 1:  # such as the degrees in a relation
                made.has_hop = False
                made = self._as_fixed_rows(made)
            if is_fixed:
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

    def _node_in(self, graph: ScriptGraph | None, leaf: Any, *, is_read_by_constant: bool) -> Any:
        """The node for an argument of a call that is computed in a pass over `graph`."""
        if not isinstance(leaf, Expression):
            return leaf
        node = leaf.node
        if node.edges is not None or leaf.graph is None:
            return node
        if not self._recording.constants.may_change(node):
            is_precomputed = type(node) is Transform and [*map(type, node.inputs)] == [Features]  # by the engine
            if leaf.graph is not graph or (leaf.has_hop and not is_precomputed and not is_read_by_constant):
                return self._as_fixed_rows(leaf).node
        return node if leaf.graph is graph else FromOtherGraph(node, leaf.graph)

    def _as_fixed_rows(self, constant: Expression) -> Expression:
        """So that no later pass computes it again. It may be collective."""
        node = constant.node
        if node not in self._fixed:
            table = self._values.whole_of_constant(constant)
            self._fixed[node] = Expression(FixedRows(table, node.axis, node.vertex_type), whole=table)
            self._recording.constants.add(self._fixed[node].node)
        return self._fixed[node]

    def _on_reversed_edges(self, value: Any) -> Any:
        """The same values, from the same calls on the graph whose edges point the other way."""
        if isinstance(value, RowCount) and isinstance(value.space, EdgeSet):
            return RowCount(int(value), _reversed(value.space))
        if not isinstance(value, Expression) or value.node.edges is None:
            return value
        if value.on_reversed_edges is None:
            node, edges = value.node, _reversed(value.node.edges)
            graph = _graph_of(edges)
            if isinstance(node, Full):
                value.on_reversed_edges = Expression(Full(edges, node.shape, node.dtype, node.value), graph)
            elif value.function is not None and value.arguments is not None:
                with torch.set_grad_enabled(value.grad_enabled):
                    arguments = value.arguments.map(self._on_reversed_edges)
                    made, _ = self._of_call(canonicalize(value.function)[0], value.function, arguments)
                value.on_reversed_edges = made if value.position is None else made[value.position]
            elif isinstance(node, Ids):
                self._known.admit(graph)
                ids = Expression(graph.ids, graph, whole=graph.edge_index)
                value.on_reversed_edges, _ = self._of_call("flip", torch.flip, Arguments((ids, (0,)), {}))
            else:
                value.on_reversed_edges = Expression(graph.weights_node, graph, whole=graph.weights)
        return value.on_reversed_edges

    def _count_edges(self, edges: EdgeSet, leaves: list[Any]) -> None:
        """The script may compute with the number of edges that it has picked or added."""
        if isinstance(edges, Selection):
            mask = next(leaf for leaf in reversed(leaves) if isinstance(leaf, Expression | torch.Tensor))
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


def _graph_of(edges: EdgeSet) -> ScriptGraph:
    assert isinstance(edges.graph, ScriptGraph)
    return edges.graph


def _reversed(edges: EdgeSet) -> EdgeSet:
    if edges.is_given and _graph_of(edges).edge_type is None:
        return _graph_of(edges).reversed.edge_set
    if isinstance(edges, WithLoops):
        twin: EdgeSet = _reversed(edges.parent).with_loops()
    elif isinstance(edges, Selection) and edges.loops is not None:
        twin = _reversed(edges.parent).only(loops=edges.loops)
    else:
        raise Inexact("it gathers at the sources of a relation's edges, or of edges that it has picked")
    twin.count, twin.is_counted = edges.count, edges.is_counted
    return twin
