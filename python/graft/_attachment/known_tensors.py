"""Finds the graph's tensors among a script's, by their identity."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch.utils.weak import WeakIdKeyDictionary

from graft._attachment.graphs import ScriptGraph, is_edge_index, suits_as_weights
from graft._attachment.tensors import Expression
from graft._errors import InputError
from graft._translation.constants import ConstantCache
from graft._translation.nodes import Features
from graft._translation.refusal import Inexact

_MOST_OTHER_GRAPHS = 6  # each in training and in evaluation. Edges that change in every epoch are not worth a plan.


def tensors_in(data: Any) -> Iterator[tuple[str, torch.Tensor]]:
    """Those of a Data, a HeteroData or a dict, with their paths."""
    for name, value in (data if isinstance(data, Mapping) else data.to_dict()).items():
        if isinstance(value, torch.Tensor):
            yield str(name), value
        elif isinstance(value, Mapping):
            yield from ((f"{name}.{path}", tensor) for path, tensor in tensors_in(value))


def _suits_as_features(x: object) -> bool:
    if type(x) is not torch.Tensor or x.dtype != torch.float32 or x.layout != torch.strided or x.dim() != 2:
        return False
    return x.numel() > 0 and not x.requires_grad and not x.is_inference() and bool(x.sum().isfinite())


def _count_vertices(data: Any, tensors: Mapping[str, torch.Tensor]) -> int:
    if not isinstance(data, Mapping):
        return int(data.num_nodes or 0)
    counts = [len(tensors[name]) for name in ("x", "adj_t", "y") if name in tensors]
    counts += [int(one.max()) + 1 for one in tensors.values() if is_edge_index(one)]
    return int(data.get("num_nodes", counts[0] if counts else 0))


class _Known(NamedTuple):
    expression: Expression
    version: int


class KnownTensors:
    """The data's features and weights are known from the start, and any edge_index when it is first used."""

    def __init__(self, data: Any, constants: ConstantCache) -> None:
        self.of_data = dict(tensors_in(data))
        self.vertices = _count_vertices(data, self.of_data)
        self.device = next((tensor.device for tensor in self.of_data.values()), torch.device("cpu"))
        self._constants = constants
        self._ids_in_data = {id(tensor) for tensor in self.of_data.values()}
        self._known = WeakIdKeyDictionary()  # from a tensor to its _Known
        self._graphs: list[ScriptGraph] = []  # that the engine may be given
        self._graphs_of_data: list[ScriptGraph] = []
        self._other_graphs: Counter[bool] = Counter()  # by whether gradients were on

        x = self.of_data.get("x")
        self._x = x if x is not None and _suits_as_features(x) and len(x) == self.vertices else None
        if self._x is not None:
            constants.add(node := Features(self._x.size(1)))
            self._know(self._x, Expression(node, whole=self._x))
        for name, tensor in self.of_data.items():
            if is_edge_index(tensor):
                self._add_graph_of_data(tensor, self.of_data.get("edge_weight") if name == "edge_index" else None)

    def is_of_data(self, tensor: torch.Tensor) -> bool:
        return id(tensor) in self._ids_in_data

    def expression_of(self, tensor: torch.Tensor) -> Expression | None:
        known = self._known.get(tensor)
        if known is not None and known.version == tensor._version and not tensor.requires_grad:
            return known.expression
        if not is_edge_index(tensor) or tensor.is_inference() or tensor.device != self.device:
            return None
        graph = next((one for one in (*self._graphs, *self._graphs_of_data) if one.has(tensor)), None)
        graph = graph or ScriptGraph(self.vertices, tensor)
        return self._know(tensor, Expression(graph.ids, graph, whole=graph.edge_index))

    def graph_of_matrix(self, matrix: torch.Tensor) -> ScriptGraph:
        """For the product of a sparse matrix and the vertices' rows. Raises Inexact if the engine cannot take it."""
        known = self._known.get(matrix)
        if known is None or known.version != matrix._version:
            entries = matrix.to_sparse_coo().coalesce()
            edge_index, values = entries.indices().flip(0), entries.values()
            if not is_edge_index(edge_index) or not suits_as_weights(values, len(values)):
                raise Inexact("the sparse matrix has values that are not positive float32 constants")
            weights = None if bool((values == 1).all()) else values
            graph = next((one for one in self._graphs if one.has(edge_index) and _are_equal(one.weights, weights)), None)
            graph = graph or ScriptGraph(self.vertices, edge_index, weights)
            self._know(matrix, Expression(graph.ids, graph))
        found: ScriptGraph = self._known[matrix].expression.graph
        self.admit(found)
        return found

    def is_admitted(self, graph: ScriptGraph) -> bool:
        return graph in self._graphs

    def admit(self, graph: ScriptGraph) -> None:
        """For the first hop along its edges. Raises Inexact if the engine is not to be given them."""
        if graph in self._graphs:
            return
        is_other = graph not in self._graphs_of_data
        if is_other and self._other_graphs[torch.is_grad_enabled()] >= _MOST_OTHER_GRAPHS:
            raise Inexact("the edges keep changing, and a plan is for one graph or for masks of it in the model")
        if graph.fault:
            raise Inexact(graph.fault)
        self._other_graphs[torch.is_grad_enabled()] += is_other
        self._graphs.append(graph)
        self._constants.add(graph.ids, graph.weights_node)

    def any_graph(self) -> ScriptGraph:
        """For a pass without a hop. The first plan settles who owns each vertex, so the data's graph is the best."""
        if not self._graphs:
            usable = (graph for graph in self._graphs_of_data if not graph.fault)
            self.admit(next(usable, None) or ScriptGraph(self.vertices, torch.zeros(2, 1, dtype=torch.long)))
        return self._graphs[0]

    def features(self) -> torch.Tensor | None:
        """Unless they have been changed in place, after which no new node stands for them."""
        return self._x if self._x is not None and self._known[self._x].version == self._x._version else None

    def require_unchanged_features(self) -> None:
        if self.features() is None:
            raise InputError("data.x has been changed in place since the model read it; change a copy of it")

    def _add_graph_of_data(self, edge_index: torch.Tensor, weights: torch.Tensor | None) -> None:
        weights = weights if suits_as_weights(weights, edge_index.size(1)) else None
        self._graphs_of_data.append(graph := ScriptGraph(self.vertices, edge_index, weights))
        self._know(edge_index, Expression(graph.ids, graph, whole=graph.edge_index))
        if weights is not None:
            self._know(weights, Expression(graph.weights_node, graph, whole=graph.weights))

    def _know(self, tensor: torch.Tensor, expression: Expression) -> Expression:
        self._known[tensor] = _Known(expression, tensor._version)
        return expression


def _are_equal(first: torch.Tensor | None, second: torch.Tensor | None) -> bool:
    return first is second if first is None or second is None else torch.equal(first, second)
