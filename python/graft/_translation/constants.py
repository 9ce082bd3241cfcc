"""Nodes that are the same in every pass, such as GCN's normalisation, which is most of a pass's calls."""

from collections.abc import Callable, Hashable
from typing import Any

import torch

from graft import _engine
from graft._translation.lazy import Count
from graft._translation.nodes import (
    ROWS,
    Arguments,
    DatasetEdgeFeatures,
    DatasetWeights,
    EdgeSet,
    Features,
    Ids,
    Node,
    Selection,
    Side,
)
from graft._translation.row_wise import Result, key_of_value

_MOST_REMEMBERED = 10_000  # an argument may be another number in each pass


def _identity_of(leaf: Any) -> Hashable:
    return (
        leaf if isinstance(leaf, Node) else (leaf.edges, int(leaf)) if isinstance(leaf, Count) else key_of_value(leaf)
    )


class Constants:
    """For one plan: the model's arguments, and what calls on them alone have given."""

    def __init__(self, graph: _engine.DatasetInfo) -> None:
        edges = EdgeSet(graph, graph.edges)
        self.graph = graph
        self.x = Features(graph.features)
        self.edge_index = Ids(edges, (2, ROWS), torch.tensor([[Side.SOURCE.value], [Side.TARGET.value]]))
        self.edge_weight = DatasetWeights(edges) if graph.weighted else None
        self.edge_attr = DatasetEdgeFeatures(edges) if graph.edge_features else None
        self.selections: dict[Node, Selection] = {}  # by their mask
        self._results: dict[Hashable, Result] = {}
        self._lasting: set[Node | None] = {self.x, self.edge_index, self.edge_weight, self.edge_attr}

    def may_change(self, value: Any) -> bool:
        return value not in self._lasting if isinstance(value, Node) else hasattr(value, "shape")  # a tensor or array

    def result_of(self, function: object, arguments: Arguments, make: Callable[[], Result]) -> Result:
        if any(map(self.may_change, arguments.leaves())):
            return make()
        key = function, arguments.key(_identity_of), torch.is_grad_enabled()
        if key in self._results:
            return self._results[key]

        result = make()
        nodes = result.nodes if isinstance(result.nodes, list | tuple) else [result.nodes]
        if len(self._results) < _MOST_REMEMBERED and all(isinstance(node, Node) and node.is_constant for node in nodes):
            self._results[key] = result
            self._lasting.update(nodes)
        return result
