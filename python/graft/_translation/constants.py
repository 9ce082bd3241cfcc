"""Nodes that are the same in every pass, such as GCN's normalisation, which is most of a pass's calls."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import torch

from graft import _engine
from graft._translation.arguments import Arguments
from graft._translation.graph_types import EdgeType, GraphTypes
from graft._translation.lazy import RowCount
from graft._translation.nodes import (
    ROWS,
    DatasetEdgeFeatures,
    DatasetEdgeTypes,
    DatasetWeights,
    EdgeSet,
    Features,
    Ids,
    Node,
    OfType,
    RelationEdges,
    Selection,
    VertexType,
    types_of_sizes,
)
from graft._translation.row_wise import CallResult, call, key_of_value

_MOST_CACHED = 10_000  # The cache needs a limit, since an argument may be another number in each pass.


def _identity_of(leaf: Any) -> Hashable:
    return (
        leaf
        if isinstance(leaf, Node)
        else (leaf.space, int(leaf))
        if isinstance(leaf, RowCount)
        else key_of_value(leaf)
    )


class ConstantCache:
    """Caches the calls that depend on nothing but some given nodes."""

    def __init__(self) -> None:
        self.selections: dict[Node, Selection] = {}  # The keys are the constant masks that pick the edges.
        self._results: dict[Hashable, CallResult] = {}
        self._cached_nodes: set[Node | None] = set()

    def add(self, *given: Node | None) -> None:
        self._cached_nodes.update(given)

    def may_change(self, value: Any) -> bool:
        """Whether `value` may differ in the next pass, as any tensor or array may, and any node that is not cached."""
        return value not in self._cached_nodes if isinstance(value, Node) else hasattr(value, "shape")

    def result_of(self, function: object, arguments: Arguments, make: Callable[[], CallResult]) -> CallResult:
        if any(map(self.may_change, arguments.leaves())):
            return make()
        key = function, arguments.key(_identity_of), torch.is_grad_enabled()
        if key in self._results:
            return self._results[key]

        result = make()
        nodes = result.nodes if isinstance(result.nodes, list | tuple) else [result.nodes]
        if len(self._results) < _MOST_CACHED and all(isinstance(node, Node) and node.is_constant for node in nodes):
            self._results[key] = result
            self._cached_nodes.update(nodes)
        return result


class ConstantNodes(ConstantCache):
    """Holds the nodes of the model's arguments for one plan."""

    def __init__(self, graph: _engine.DatasetInfo) -> None:
        super().__init__()
        edges = EdgeSet(graph, graph.edges)
        self.graph = graph
        self.x = Features(graph.features)
        self.edge_index = Ids.edge_index(edges)
        self.edge_weight = DatasetWeights(edges) if graph.weighted else None
        row = () if graph.edge_features_are_flat else (graph.edge_features,)
        self.edge_attr = DatasetEdgeFeatures(edges, (ROWS, *row)) if graph.edge_features else None
        self.edge_type = DatasetEdgeTypes(edges)
        self.types = GraphTypes(graph)
        self.add(self.x, self.edge_index, self.edge_weight, self.edge_attr)

    @cached_property
    def vertex_types(self) -> list[VertexType]:
        return types_of_sizes(self.graph.type_sizes)

    @cached_property
    def by_type(self) -> tuple[dict[str, Node], dict[EdgeType, Node]]:
        """The features and the edges, arranged as a HeteroData's x_dict and edge_index_dict."""
        types, graph, vertex_types = self.types, self.graph, self.vertex_types
        x_dict: dict[str, Node] = {
            name: OfType(call(torch.narrow, self.x, 1, types.first_columns[number], width), vertex_types[number])
            for number, (name, width) in enumerate(zip(types.names, types.widths, strict=True))
            if width > 0
        }
        edge_index_dict: dict[EdgeType, Node] = {
            key: Ids.edge_index(RelationEdges(graph, graph.relation_sizes[at], at, [vertex_types[end] for end in ends]))
            for at, (key, ends) in enumerate(zip(types.edge_types(), types.ends, strict=True))
        }
        self.add(*x_dict.values(), *edge_index_dict.values())
        return x_dict, edge_index_dict
