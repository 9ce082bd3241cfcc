"""What a model computes, as expressions over the whole graph. They hold no values."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, TypeAlias
from weakref import WeakKeyDictionary

import torch

from graft import _engine
from graft._errors import InputError
from graft._translation.arguments import Arguments
from graft._translation.refusal import CHANGED_DATA, Inexact

ROWS = -1
"""In a node's shape, ROWS marks the one axis that has an entry for each vertex or edge."""

Shape = tuple[int, ...]
ByPlan: TypeAlias = "WeakKeyDictionary[Any, dict[Any, torch.Tensor]]"
"""A constant's values on one rank, for each plan and each of its steps."""


def with_rows(sizes: Sequence[int], axis: int) -> Shape:
    return tuple(ROWS if at == axis % len(sizes) else int(size) for at, size in enumerate(sizes))


class GraphFacts(Protocol):
    """What the rules know of a graph."""

    @property
    def vertices(self) -> int: ...
    @property
    def edges(self) -> int: ...
    @property
    def weighted(self) -> bool: ...


class Endpoint(IntEnum):
    """Says whose id an index holds: an edge's source, an edge's target, or the row's own vertex."""

    SOURCE = 0
    TARGET = 1
    VERTEX = 2


class VertexType(NamedTuple):
    """A range of the graph's vertices, which the model numbers from 0."""

    first: int
    size: int
    share: float  # This is the type's part of all vertices.


def types_of_sizes(sizes: Sequence[int]) -> list[VertexType]:
    return [VertexType(sum(sizes[:number]), size, size / sum(sizes)) for number, size in enumerate(sizes)]


Space: TypeAlias = "EdgeSet | VertexType | None"
"""What a tensor has a row for: some edges, the vertices of one type, or all vertices."""


def rows_in(space: Space, vertices: int) -> int:
    return vertices if space is None else space.size if isinstance(space, VertexType) else space.count


class Node:
    """A tensor with a row for each member of a space. Given None, it is on the vertices that its inputs lead to."""

    needs_all_rows = False  # This is set for the nodes that are computed on all rows of a level, whatever their type.

    def __init__(
        self,
        space: Space,
        shape: Shape,
        dtype: torch.dtype,
        inputs: Iterable[Node] = (),
        tensors: Iterable[torch.Tensor | None] = (),
    ) -> None:
        self.edges = edges = space if isinstance(space, EdgeSet) else None
        self.shape = shape
        self.dtype = dtype
        self.inputs = tuple(inputs)
        self.tensors = [(tensor, tensor._version) for tensor in tensors if tensor is not None]
        self.grad_enabled = torch.is_grad_enabled()

        requires_grad = any([tensor.requires_grad for tensor, _ in self.tensors])
        is_constant, suits_added_loops = not requires_grad, edges is not None and edges.has_one_loop_each
        for node in self.inputs:
            requires_grad = requires_grad or node.requires_grad
            is_constant = is_constant and node.is_constant
            suits_added_loops = suits_added_loops and (node.edges is None or node.suits_added_loops)
        if space is None and self.inputs:
            hop = next((node.edges for node in self.inputs if node.edges is not None), None)
            space = hop.target_type if hop else self.inputs[0].vertex_type
        self.vertex_type: VertexType | None = space if isinstance(space, VertexType) else None
        self.requires_grad: bool = requires_grad and self.grad_enabled
        self.is_constant: bool = is_constant  # A constant depends on no parameter and no random draw.
        # This says whether the node can be computed on the edges of a step that has added the self loops itself.
        self.suits_added_loops: bool = suits_added_loops

    @property
    def space(self) -> Space:
        return self.edges or self.vertex_type

    @property
    def axis(self) -> int:
        return self.shape.index(ROWS)

    @property
    def width(self) -> int:
        """The number of values in one row."""
        return abs(math.prod(self.shape))

    @property
    def is_matrix(self) -> bool:
        """Whether the node is a float32 matrix, which the engine's operations take as it is."""
        return len(self.shape) == 2 and self.shape[0] == ROWS and self.shape[1] > 0 and self.dtype == torch.float32

    @property
    def compact_type(self) -> VertexType | None:
        """The node's vertex type, if it is computed on that type's rows alone."""
        return None if self.needs_all_rows else self.vertex_type

    def shape_for(self, rows: int) -> Shape:
        return tuple(rows if size == ROWS else size for size in self.shape)


def is_vertex_matrix(value: object) -> bool:
    """Whether the engine's operations suit it. They compute all rows, so torch's are faster for those of one type."""
    return isinstance(value, Node) and value.space is None and value.is_matrix


def is_parameter(value: object, *shape: int | None) -> bool:
    if not isinstance(value, torch.Tensor) or value.dtype != torch.float32 or value.dim() != len(shape):
        return False
    return all(size > 0 if wanted is None else size == wanted for size, wanted in zip(value.shape, shape, strict=True))


class EdgeSet(Node):
    """The dataset's edges, or a set that the model has made from them."""

    needs_all_rows = True
    has_one_loop_each = False
    numbers: Node | None = None  # Its EdgeNumbers, if there are any.

    def __init__(self, graph: GraphFacts, count: int, inputs: Iterable[Node] = ()) -> None:
        super().__init__(None, (ROWS,), torch.bool, inputs)
        self.graph = graph
        self.count = count
        self.is_counted = not self.inputs  # If it is not, the count is an upper bound.
        parent = next((node for node in self.inputs if isinstance(node, EdgeSet)), None)
        self.relation: int | None = parent.relation if parent else None  # A derived set keeps its parent's relation.
        self.source_type: VertexType | None = parent.source_type if parent else None
        self.target_type: VertexType | None = parent.target_type if parent else None
        self._by_loops: dict[bool, Selection] = {}
        self._with_loops: WithLoops | None = None

    @property
    def is_given(self) -> bool:
        return not self.inputs and self.relation is None

    @property
    def is_native(self) -> bool:
        """Whether the engine holds these very edges, as it does the dataset's and each relation's."""
        return not self.inputs

    def type_at(self, endpoint: Endpoint) -> VertexType | None:
        return self.source_type if endpoint == Endpoint.SOURCE else self.target_type

    def only(self, *, loops: bool) -> Selection:
        """Returns the set's self loops, or its other edges."""
        if loops not in self._by_loops:
            self._by_loops[loops] = Selection(self, None, loops)
        return self._by_loops[loops]

    def with_loops(self) -> WithLoops:
        self._with_loops = self._with_loops or WithLoops(self)
        return self._with_loops


class RelationEdges(EdgeSet):
    def __init__(self, graph: GraphFacts, count: int, relation: int, types: Sequence[VertexType]) -> None:
        super().__init__(graph, count)
        self.relation = relation
        self.source_type, self.target_type = types


class Selection(EdgeSet):
    """The edges of `parent` that a mask picks, or else those that are `loops`, or are not."""

    def __init__(self, parent: EdgeSet, mask: Node | None, loops: bool | None = None) -> None:
        super().__init__(parent.graph, parent.count, [parent] if mask is None else [parent, mask])
        self.parent = parent
        self.loops = loops


class WithLoops(EdgeSet):
    """The edges of `parent`, and then a self loop for each vertex, or for each of a relation's target type."""

    def __init__(self, parent: EdgeSet) -> None:
        super().__init__(parent.graph, parent.count + rows_in(parent.target_type, parent.graph.vertices), [parent])
        self.parent = parent
        self.has_one_loop_each = isinstance(parent, Selection) and parent.loops is False and parent.parent.is_given


class Features(Node):
    def __init__(self, width: int) -> None:
        super().__init__(None, (ROWS, width), torch.float32)


class DatasetWeights(Node):
    def __init__(self, edges: EdgeSet) -> None:
        super().__init__(edges, (ROWS,), torch.float32)


class DatasetEdgeFeatures(Node):
    def __init__(self, edges: EdgeSet, shape: Shape) -> None:
        super().__init__(edges, shape, torch.float32)


class EdgeNumbers(Node):
    """Each edge's place in the user's edge_index, which `find` tells from the ids of its ends."""

    def __init__(self, edges: EdgeSet, find: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]) -> None:
        super().__init__(edges, (ROWS,), torch.long)
        self.find = find
        self.by_plan: ByPlan = WeakKeyDictionary()


class Earlier(Node):
    """Rows that an earlier pass has computed on this rank. `positions` has each vertex's place among them."""

    def __init__(self, like: Node, rows: torch.Tensor, positions: torch.Tensor) -> None:
        super().__init__(like.space, like.shape, rows.dtype)
        self.rows = rows
        self.positions = positions
        self.grad_enabled, self.requires_grad, self.is_constant = True, rows.requires_grad, False


class FixedRows(Node):
    """The vertices' rows of a table that never changes. A rank picks its own once for each plan."""

    def __init__(self, table: torch.Tensor, axis: int, vertex_type: VertexType | None) -> None:
        super().__init__(vertex_type, with_rows(table.shape, axis), table.dtype)
        self._table = [table, table._version]  # A pass moves only the tensors that a node holds directly.
        self.by_plan: ByPlan = WeakKeyDictionary()

    def pick(self, ids: torch.Tensor) -> torch.Tensor:
        table, version = self._table
        if table._version != version:
            raise InputError(CHANGED_DATA)
        return table.index_select(self.axis, ids.to(table.device)).to(ids.device)


class Results(Node):
    """Several nodes that one pass computes."""

    needs_all_rows = True

    def __init__(self, results: Iterable[Node]) -> None:
        super().__init__(None, (ROWS,), torch.bool, results)
        self.grad_enabled = True


class DatasetEdgeTypes(Node):
    def __init__(self, edges: EdgeSet) -> None:
        super().__init__(edges, (ROWS,), torch.long)


class Full(Node):
    def __init__(self, space: Space, shape: Shape, dtype: torch.dtype, value: float) -> None:
        super().__init__(space, shape, dtype)
        self.value = value


class Ids(Node):
    """Vertex ids, such as an edge_index.

    `endpoints` says whose ids they are: one Endpoint for all, or a tensor of one row with an Endpoint for each id.
    """

    def __init__(self, space: Space, shape: Shape, endpoints: torch.Tensor | Endpoint) -> None:
        super().__init__(space, shape, torch.long)
        self.endpoints = endpoints
        self.endpoint = endpoints if isinstance(endpoints, Endpoint) else None

    def on(self, edges: EdgeSet) -> Ids:
        return Ids(edges, self.shape, self.endpoints)

    @staticmethod
    def edge_index(edges: EdgeSet) -> Ids:
        return Ids(edges, (2, ROWS), torch.tensor([[Endpoint.SOURCE.value], [Endpoint.TARGET.value]]))


class Noise(Node):
    """Uniform or normal draws that depend on the pass, the `key` and the vertex or edge alone."""

    def __init__(self, space: Space, shape: Shape, key: int, *, normal: bool) -> None:
        super().__init__(space, shape, torch.float32)
        self.key = key
        self.normal = normal
        self.is_constant = False


class DegreeColumn(Node):
    """A column of the engine's table of degrees."""

    IN, OUT, LOOPS = 0, 2, 4

    def __init__(self, which: int, *, weighted: bool) -> None:
        super().__init__(None, (ROWS,), torch.float32)
        self.column = which + weighted


class Degree(Node):
    """The sum of `weights` over each vertex's edges, whose `value` needs no hop."""

    def __init__(self, value: Node, weights: Node, endpoint: Endpoint) -> None:
        super().__init__(None, value.shape, value.dtype, [value])
        self.weights = weights
        self.endpoint = endpoint


class OfType(Node):
    """The rows of `source` that have one type."""

    def __init__(self, source: Node, vertex_type: VertexType) -> None:
        super().__init__(vertex_type, source.shape, source.dtype, [source])


class JoinTypes(Node):
    """Gives each vertex its row from the matrix of its own type, or zeros if that type has none."""

    def __init__(self, matrices: Mapping[VertexType, Node]) -> None:
        first = next(iter(matrices.values()))
        super().__init__(None, first.shape, first.dtype, matrices.values())
        self.types = tuple(matrices)
        self.vertex_type = None


class Reshape(Node):
    def __init__(self, source: Node, shape: Shape) -> None:
        super().__init__(source.edges, shape, source.dtype, [source])


class Expand(Node):
    def __init__(self, source: Node, shape: Shape) -> None:
        super().__init__(source.edges, shape, source.dtype, [source])


class Call(Node):
    """A function of torch that treats each row by itself. Its arguments have nodes in place of those tensors."""

    def __init__(
        self, name: str, function: Callable[..., Any], arguments: Arguments, shape: Shape, dtype: torch.dtype
    ) -> None:
        leaves = arguments.leaves()
        inputs = [leaf for leaf in leaves if isinstance(leaf, Node)]
        super().__init__(
            inputs[0].edges, shape, dtype, inputs, [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        )
        self.name = name
        self.function = function
        self.arguments = arguments
        self.requires_grad = self.requires_grad and dtype.is_floating_point and name != "detach"


class CallOutput(Node):
    """One of the results of a Call that returns several."""

    def __init__(self, call: Call, position: int, shape: Shape, dtype: torch.dtype) -> None:
        super().__init__(call.edges, shape, dtype, [call])
        self.position = position


class Gather(Node):
    """Gives each edge the row of one of its endpoints."""

    def __init__(self, edges: EdgeSet, rows: Node, endpoint: Endpoint) -> None:
        super().__init__(edges, rows.shape, rows.dtype, [rows])
        self.endpoint = endpoint


class Select(Node):
    """The rows of the edges that are in a Selection."""

    def __init__(self, edges: Selection, values: Node) -> None:
        super().__init__(edges, values.shape, values.dtype, [values])


class AppendLoops(Node):
    """The edges' rows, and then a row for each vertex's added self loop."""

    def __init__(self, edges: WithLoops, values: Node, loop_values: Node) -> None:
        super().__init__(edges, values.shape, values.dtype, [values, loop_values])
        self.suits_added_loops = False


class Softmax(Node):
    """The softmax of the scores over the edges into each target."""

    def __init__(self, scores: Node) -> None:
        super().__init__(scores.edges, scores.shape, scores.dtype, [scores])


class DropoutMask(NamedTuple):
    """Identifies one use of dropout, from which its mask is derived."""

    probability: float
    path: str  # The path names the module that calls dropout.
    use: int  # A module's calls in one pass are numbered from 1.


class EdgeDropout(Node):
    def __init__(self, values: Node, mask: DropoutMask) -> None:
        super().__init__(values.edges, values.shape, values.dtype, [values])
        self.mask = mask
        self.is_constant = False


class Scatter(Node):
    """Sums the edges' messages into their targets. With a `base`, it computes torch's `scatter_reduce`."""

    needs_all_rows = True

    def __init__(self, messages: Node, reduce: str = "sum", base: Node | None = None, with_base: bool = True) -> None:
        super().__init__(None, messages.shape, messages.dtype, [messages] if base is None else [messages, base])
        self.reduce = reduce
        self.with_base = with_base


class MaximumOfSources(Node):
    """For each target, the maximum of its sources' rows of the matrix `h`, or zeros."""

    needs_all_rows = True

    def __init__(self, h: Node, ones: Node) -> None:
        """`ones` is any node on the edges, and says which they are."""
        super().__init__(None, h.shape, h.dtype, [ones, h])


class AdditiveScores(Node):
    """GATv2's: for each edge and head, attention . leaky_relu(the source's row + the target's row)."""

    def __init__(self, edges: EdgeSet, sources: Node, targets: Node, attention: torch.Tensor, slope: float) -> None:
        super().__init__(edges, (ROWS, len(attention)), torch.float32, [sources, targets], [attention])
        self.attention = attention
        self.slope = slope


class BatchNorm(NamedTuple):
    statistics: _engine.Statistics | Callable[[_engine.Statistics], None]
    """If they are not known yet, a function that is shown them."""
    weight: torch.Tensor
    epsilon: float


class Stages(NamedTuple):
    """dropout(relu(reduce(h) @ weight.T + h @ root_weight.T + bias)), in which every stage is optional.

    A `norm` takes the place of the first three.
    """

    reduce: _engine.Reduce | None = None
    weight: torch.Tensor | None = None
    root_weight: torch.Tensor | None = None
    norm: BatchNorm | None = None
    bias: torch.Tensor | None = None
    relu: bool = False
    dropout: DropoutMask | None = None

    def present(self) -> set[str]:
        return {
            name for name, stage in zip(self._fields, self, strict=True) if stage is not None and stage is not False
        }


class Transform(Node):
    """A fused operation of the engine on a matrix `h`. Given `edge_weights`, a weighted sum is its reduction."""

    needs_all_rows = True

    def __init__(self, h: Node, stages: Stages, edge_weights: Node | None = None) -> None:
        super().__init__(
            None,
            (ROWS, h.width if stages.weight is None else stages.weight.size(0)),
            torch.float32,
            [h] if edge_weights is None else [h, edge_weights],
            [stages.weight, stages.bias, stages.norm.weight if stages.norm else None],
        )
        self.stages = stages
        self.is_constant = self.is_constant and stages.dropout is None and stages.norm is None

    @property
    def edge_weights(self) -> Node | None:
        return self.inputs[1] if len(self.inputs) > 1 else None


class ByRelation(Node):
    """A fused operation that reduces the neighbours' rows, with a weight matrix for each relation."""

    needs_all_rows = True

    def __init__(self, h: Node, stages: Stages) -> None:
        assert stages.weight is not None
        tensors = [stages.weight, stages.root_weight, stages.bias]
        super().__init__(None, (ROWS, stages.weight.size(1)), torch.float32, [h], tensors)
        self.stages = stages

    @staticmethod
    def of(h: Any, stages: Stages, relations: int) -> ByRelation:
        """Raises Inexact unless the engine can compute it on a graph with so many relations."""
        assert stages.weight is not None
        if not is_vertex_matrix(h) or stages.reduce is None:
            raise Inexact(
                "RGCNConv runs with the aggr mean or sum, on one matrix of features; "
                "give it one, such as the weight of an Embedding"
            )
        if relations > len(stages.weight):
            raise Inexact(f"RGCNConv has {len(stages.weight)} relations, and the data has {relations}")
        return ByRelation(h, stages._replace(weight=stages.weight[:relations]))


class Add(Transform):
    """The sum of two matrices, unless `fusion` has made it a Transform of one."""

    def __init__(self, first: Node, second: Node) -> None:
        super().__init__(first, Stages(), second)
        self.is_fused = False

    @property
    def edge_weights(self) -> None:
        return None
