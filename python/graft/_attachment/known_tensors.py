"""Finds the graph's tensors among a script's, by their identity."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch.utils.weak import WeakIdKeyDictionary

from graft._attachment.graphs import ScriptGraph, TypedGraph, is_edge_index, suits_as_weights
from graft._attachment.tensors import Expression
from graft._translation.constants import ConstantCache
from graft._translation.nodes import Features, FixedRows, Node, VertexType, types_of_sizes
from graft._translation.refusal import Inexact

_MOST_OTHER_GRAPHS = 6  # each in training and in evaluation. Edges that change in every epoch are not worth a plan.


def tensors_in(data: Any) -> Iterator[tuple[str, torch.Tensor]]:
    """Those of a Data, a HeteroData or a dict, with their paths."""
    for name, value in (data if isinstance(data, Mapping) else data.to_dict()).items():
        if isinstance(value, torch.Tensor):
            yield str(name), value
        elif isinstance(value, Mapping):
            yield from ((f"{name}.{path}", tensor) for path, tensor in tensors_in(value))


def _suits_as_features(x: Any, rows: int) -> bool:
    if type(x) is not torch.Tensor or x.dtype != torch.float32 or x.layout != torch.strided or x.dim() != 2:
        return False
    return (
        len(x) == rows and x.numel() > 0 and not x.requires_grad and not x.is_inference() and bool(x.sum().isfinite())
    )


def _count_vertices(data: Any, tensors: Mapping[str, torch.Tensor]) -> int:
    if not isinstance(data, Mapping):
        return int(data.num_nodes or 0)
    counts = [len(tensors[name]) for name in ("x", "adj_t", "y") if name in tensors]
    counts += [int(one.max()) + 1 for one in tensors.values() if is_edge_index(one)]
    return int(data.get("num_nodes", counts[0] if counts else 0))


def _is_typed(data: object) -> bool:
    return hasattr(type(data), "edge_types")


def _are_equal(first: torch.Tensor | None, second: torch.Tensor | None) -> bool:
    return first is second if first is None or second is None else torch.equal(first, second)


class _Known(NamedTuple):
    expression: Expression
    version: int


class KnownTensors:
    """The data's features and weights are known from the start, and any edge_index when it is first used."""

    def __init__(self, data: Any, constants: ConstantCache) -> None:
        self.of_data = dict(tensors_in(data))
        self.device = next((tensor.device for tensor in self.of_data.values()), torch.device("cpu"))
        self._constants = constants
        self._ids_in_data = {id(tensor) for tensor in self.of_data.values()}
        self._known = WeakIdKeyDictionary()  # from a tensor to its _Known
        self._graphs: list[ScriptGraph] = []  # that the engine may be given
        self._graphs_of_data: list[ScriptGraph] = []
        self._other_graphs: Counter[bool] = Counter()  # by whether gradients were on
        self._x: torch.Tensor | None = None

        sizes = {name: data[name].num_nodes for name in (data.node_types if _is_typed(data) else ())}
        sizes = {name: int(size) for name, size in sizes.items() if size}
        self._types = dict(zip(sizes, types_of_sizes([*sizes.values()]), strict=True))
        self.vertices = sum(sizes.values()) if _is_typed(data) else _count_vertices(data, self.of_data)
        if self._types:
            self._add_typed_data(data)
        else:
            self._add_plain_data()
        for graph in self._graphs_of_data:
            constants.add(*graph.given_nodes)

    def spaces_of_size(self, rows: int) -> list[VertexType | None]:
        """What a plain tensor with so many rows may have a row for."""
        return (
            [one for one in self._types.values() if one.size == rows]
            if self._types
            else [None] * (rows == self.vertices)
        )

    def is_of_data(self, tensor: torch.Tensor) -> bool:
        return id(tensor) in self._ids_in_data

    def expression_of(self, tensor: torch.Tensor) -> Expression | None:
        if (known := self._unchanged(tensor)) is not None:
            return known
        if self._types or not is_edge_index(tensor) or tensor.device != self.device:
            return None
        graph = self._graph_with(tensor) or ScriptGraph(self.vertices, tensor)
        return self._know(tensor, Expression(graph.ids, graph, whole=graph.edge_index))

    def notice(self, arguments: Iterable[Any]) -> None:
        """Only a HeteroData, or the keys of its edge_index_dict, say which types an edge_index is between."""
        for argument in arguments if self._types else ():
            given = argument.collect("edge_index", allow_empty=True) if _is_typed(argument) else argument
            if isinstance(given, Mapping):
                self._add_relations(given)

    def graph_of_matrix(self, matrix: torch.Tensor) -> ScriptGraph:
        """For the product of a sparse matrix and the vertices' rows. Raises Inexact if the engine cannot take it."""
        if (known := self._unchanged(matrix)) is None:
            entries = matrix.to_sparse_coo().coalesce()
            edge_index, values = entries.indices().flip(0), entries.values()
            if not is_edge_index(edge_index) or not suits_as_weights(values, len(values)):
                raise Inexact("the sparse matrix has values that are not positive float32 constants")
            weights = None if bool((values == 1).all()) else values
            same = (one for one in self._graphs if one.has(edge_index) and _are_equal(one.weights, weights))
            graph = next(same, None) or ScriptGraph(self.vertices, edge_index, weights)
            known = self._know(matrix, Expression(graph.ids, graph))
        assert known.graph is not None
        self.admit(known.graph)
        return known.graph

    def graph_with_relations(self, edge_index: torch.Tensor, edge_type: torch.Tensor) -> ScriptGraph:
        """Raises Inexact if the engine cannot take it."""
        same = (one for one in self._graphs if _are_equal(one.edge_type, edge_type) and one.has(edge_index))
        self.admit(graph := next(same, None) or ScriptGraph(self.vertices, edge_index, edge_type=edge_type))
        return graph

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
        self._constants.add(*graph.given_nodes)

    def any_graph(self) -> ScriptGraph:
        """For a pass without a hop. The first plan settles who owns each vertex, so the data's graph is the best."""
        if not self._graphs:
            if all(graph.fault for graph in self._graphs_of_data):
                self._graphs_of_data.append(ScriptGraph(self.vertices, torch.zeros(2, 1, dtype=torch.long)))
            self.admit(next(graph for graph in self._graphs_of_data if not graph.fault))
        return self._graphs[0]

    def features(self) -> torch.Tensor | None:
        """Unless they have been changed in place, after which no new node stands for them."""
        return self._x if self._x is not None and self._unchanged(self._x) else None

    def _add_plain_data(self) -> None:
        if _suits_as_features(x := self.of_data.get("x"), self.vertices) and x is not None:
            self._x = x
            self._add_rows(x, Features(x.size(1)))
        for name, edge_index in self.of_data.items():
            if not is_edge_index(edge_index):
                continue
            weights = self.of_data.get("edge_weight") if name == "edge_index" else None
            weights = weights if suits_as_weights(weights, edge_index.size(1)) else None
            self._graphs_of_data.append(graph := ScriptGraph(self.vertices, edge_index, weights))
            self._know(edge_index, Expression(graph.ids, graph, whole=graph.edge_index))
            if weights is not None:
                self._know(weights, Expression(graph.weights_node, graph, whole=graph.weights))

    def _add_typed_data(self, data: Any) -> None:
        for name, vertex_type in self._types.items():
            x = data[name].get("x")
            if _suits_as_features(x, vertex_type.size) and self._unchanged(x) is None:
                self._add_rows(x, FixedRows(x, 0, vertex_type))
        graph = self._add_relations(data.collect("edge_index", allow_empty=True))
        self._graphs_of_data += [graph] if graph else []

    def _add_rows(self, table: torch.Tensor, node: Node) -> None:
        self._constants.add(node)
        self._know(table, Expression(node, whole=table, whole_version=table._version))

    def _add_relations(self, given: Mapping[Any, Any]) -> TypedGraph | None:
        keys = [
            key for key in given if isinstance(key, tuple) and len(key) == 3 and {key[0], key[2]} <= self._types.keys()
        ]
        keys = [key for key in keys if is_edge_index(given[key]) and given[key].device == self.device]
        lists, ends = [given[key] for key in keys], [(self._types[key[0]], self._types[key[2]]) for key in keys]
        graphs = {known.graph if (known := self._unchanged(edges)) else None for edges in lists}
        if not lists or (len(graphs) == 1 and None not in graphs):
            return None
        same = (
            one for one in (*self._graphs, *self._graphs_of_data) if isinstance(one, TypedGraph) and one.ends == ends
        )
        graph = next((one for one in same if all(map(torch.equal, one.lists, lists))), None)
        graph = graph or TypedGraph(self.vertices, lists, ends)
        for edges, ids, whole in zip(lists, graph.ids_by_relation, graph.lists, strict=True):
            self._know(edges, Expression(ids, graph, whole=whole))
        return graph

    def _graph_with(self, edge_index: torch.Tensor) -> ScriptGraph | None:
        known = (*self._graphs_of_data, *self._graphs)
        return next((one for one in known if one.edge_type is None and one.has(edge_index)), None)

    def _unchanged(self, tensor: torch.Tensor) -> Expression | None:
        known: _Known | None = self._known.get(tensor)
        return known.expression if known and known.version == tensor._version and not tensor.requires_grad else None

    def _know(self, tensor: torch.Tensor, expression: Expression) -> Expression:
        self._known[tensor] = _Known(expression, tensor._version)
        return expression
