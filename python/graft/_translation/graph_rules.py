"""The functions that move rows along edges, or change the edges. Each rule returns None if the call is not its kind."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

from graft._translation import patterns
from graft._translation.declared import index_entries
from graft._translation.nodes import (
    ROWS,
    AppendLoops,
    DegreeColumn,
    Endpoint,
    Full,
    Gather,
    Ids,
    Node,
    Scatter,
    Select,
    Selection,
    Space,
    VertexType,
    rows_in,
    with_rows,
)
from graft._translation.patterns import is_call, is_full
from graft._translation.recording import Recording
from graft._translation.refusal import Inexact, TowardsSources
from graft._translation.row_wise import call, reshape, rows_of_table

Value: TypeAlias = Node | torch.Tensor
_ALL = slice(None)
_MOST_GROUP_SUMS = 1024  # A sum by group spreads each row over one column for each value of the result.


def _endpoint_of(index: object) -> Endpoint | None:
    return index.endpoint if isinstance(index, Ids) and index.edges is not None else None


def _as_full(tensor: torch.Tensor, space: Space, rows: int, dim: int) -> Full | None:
    if tensor.requires_grad or tensor.numel() == 0 or tensor.size(dim) != rows:
        return None
    value = tensor[(0,) * tensor.dim()].item()
    is_full = all(bool((part == value).all()) for part in (tensor.select(dim, -1), tensor))  # The first is quick.
    return Full(space, with_rows(tensor.shape, dim), tensor.dtype, value) if is_full else None


def _vertex_rows(recording: Recording, value: Value, dim: int, vertex_type: VertexType | None) -> Node | None:
    """Returns `value` as a node, if along `dim` it has a row for each vertex of the type, or else of the graph."""
    dim %= len(value.shape)
    if isinstance(value, Node):
        return value if value.space == vertex_type and value.axis == dim else None
    if value.size(dim) != rows_in(vertex_type, recording.vertices):
        return None
    if full := _as_full(value, vertex_type, value.size(dim), dim):
        return full
    if value.dtype == torch.long and bool((value.movedim(dim, -1).cpu() == torch.arange(value.size(dim))).all()):
        return Ids(vertex_type, with_rows(value.shape, dim), Endpoint.VERTEX)
    return rows_of_table(value, dim, vertex_type)


def _edge_rows(value: Value, dim: int, beside: Value) -> Value:
    """Returns a plain tensor as a node, if along `dim` it has a row for each of the edges that `beside` is on."""
    edges = beside.edges if isinstance(beside, Node) else None
    if isinstance(value, Node) or edges is None or edges.numbers is None or value.size(dim) != edges.count:
        return value
    return rows_of_table(value, dim % value.dim(), edges)


def index_select(recording: Recording, input: Value, dim: int, index: Value) -> Node | None:
    if not isinstance(index, Ids) or index.endpoint is None or len(index.shape) != 1:
        return None
    vertex_type = index.edges.type_at(index.endpoint) if index.edges else index.vertex_type
    if (rows := _vertex_rows(recording, input, dim, vertex_type)) is None or index.edges is None:
        return rows
    if isinstance(rows, Full):
        return Full(index.edges, rows.shape, rows.dtype, rows.value)
    if isinstance(rows, Ids):
        return Ids(index.edges, rows.shape, index.endpoint)
    if index.endpoint == Endpoint.SOURCE and rows.dtype not in (torch.float32, torch.bool):
        raise Inexact(f"it sends rows of {rows.dtype} along the edges, and rows travel as float32; convert them")
    return Gather(index.edges, rows, index.endpoint)


def _loops_in(mask: Node) -> bool | None:
    """Returns True if the mask picks the self loops, False if it picks the other edges, and None for any other mask."""
    if is_call(mask, "invert", "logical_not", "bitwise_not"):
        loops = _loops_in(mask.inputs[0])
        return None if loops is None else not loops
    if is_call(mask, "eq", "ne") and {_endpoint_of(source) for source in mask.inputs} == {
        Endpoint.SOURCE,
        Endpoint.TARGET,
    }:
        return mask.name == "eq"
    return None


def _select_edges(recording: Recording, values: Node, mask: Node) -> Node:
    assert mask.edges is not None
    if (loops := _loops_in(mask)) is not None and mask.edges.source_type == mask.edges.target_type:
        edges = mask.edges.only(loops=loops)
    else:
        edges = recording.selection_by(mask, mask.edges)
    if isinstance(values, Full):
        return Full(edges, values.shape, values.dtype, values.value)
    return values.on(edges) if isinstance(values, Ids) else Select(edges, values)


def _takes_all(key: object, rows: int) -> bool:
    if not isinstance(key, slice) or isinstance(key.stop, Node | torch.Tensor):
        return False
    return key.start in (None, 0) and key.step in (None, 1) and (key.stop is None or int(key.stop) >= rows)


def getitem(recording: Recording, input: Value, key: Any) -> Node | None:
    entries = index_entries(key, len(input.shape))
    picking = [at for at, entry in enumerate(entries) if not (isinstance(entry, slice) and entry == _ALL)]
    if len(picking) != 1:
        return None
    dim = picking[0]
    index = entries[dim]
    if getattr(index, "dtype", None) == torch.bool and len(index.shape) == 1:
        input, index = _edge_rows(input, dim, index), _edge_rows(index, 0, input)
    if isinstance(input, Node) and dim == input.axis:
        if input.edges is None and _takes_all(index, rows_in(input.space, recording.vertices)):
            return input
        if isinstance(index, Node) and index.dtype == torch.bool and index.shape == (ROWS,):
            if input.edges is None or index.edges is not input.edges:
                raise Inexact("it picks vertices by a mask; keep all rows, and use torch.where")
            return _select_edges(recording, input, index)
    return index_select(recording, input, dim, index) if isinstance(index, Node) else None


def setitem(recording: Recording, input: Value, key: Any, value: Any) -> Node | None:
    """Records the assignment by which PyG keeps the weights of existing self loops, and refuses slices of the rows."""
    edges = key.edges if isinstance(key, Ids) else None
    if isinstance(edges, Selection) and edges.loops and edges.parent.is_given and isinstance(value, Node):
        base = _vertex_rows(recording, input, 0, None)
        if base is None or value.edges is not edges or value.shape != base.shape:
            return None
        has_loop = call(torch.gt, DegreeColumn(DegreeColumn.LOOPS, weighted=False), 0)
        has_loop = reshape(has_loop, (ROWS, *[1] * (len(base.shape) - 1)))
        return call(torch.where, has_loop, patterns.sum_into_targets(value), base)

    entries = index_entries(key, len(input.shape))
    rows = entries[input.axis] if isinstance(input, Node) and input.axis < len(entries) else None
    if isinstance(rows, slice) and not _takes_all(rows, rows_in(input.space, recording.vertices)):
        raise Inexact("it assigns to rows by their number, and a rank has only its own; use torch.where")
    return None


def cat(recording: Recording, tensors: Sequence[Value], dim: int = 0) -> Node | None:
    """Appends a row for each vertex to the edges' rows, which is how PyG adds self loops."""
    values = tensors[0]
    if len(tensors) != 2 or not isinstance(values, Node) or values.edges is None:
        return None
    if dim % len(values.shape) != values.axis:
        return None
    loop_values = _vertex_rows(recording, tensors[1], dim, values.edges.target_type)
    if values.edges.source_type != values.edges.target_type:
        raise Inexact("it adds edges between vertices of two types; set add_self_loops=False")
    if loop_values is None or isinstance(values, Ids) != isinstance(loop_values, Ids):
        raise Inexact(
            "it adds edges other than a self loop for every vertex; add them to the data, or if these are self "
            "loops, pass num_nodes=x.size(0)"
        )
    if loop_values.shape != values.shape or loop_values.dtype != values.dtype:
        return None

    edges = values.edges.with_loops()
    if isinstance(values, Full) and is_full(loop_values, values.value):
        return Full(edges, values.shape, values.dtype, values.value)
    return values.on(edges) if isinstance(values, Ids) else AppendLoops(edges, values, loop_values)


def _base_of(recording: Recording, input: Value, dim: int, vertex_type: VertexType | None) -> Node | None:
    last = None if vertex_type else recording.last_vertex(Endpoint.TARGET)
    if isinstance(input, torch.Tensor) and input.size(dim) - 1 == last:
        # Without a size, PyG makes room up to the last vertex that has an edge.
        missing = [*input.shape]
        missing[dim] = recording.vertices - input.size(dim)
        input = torch.cat([input, input.new_zeros(missing)], dim)
    return _vertex_rows(recording, input, dim, vertex_type)


def _sum_by_group(recording: Recording, input: torch.Tensor, groups: Node, values: Node) -> torch.Tensor | None:
    """Sums the rows into a few groups, such as the one graph of a batch, or the types of the edges."""
    groups = patterns.strip_views(groups)
    if values.axis != 0 or (len(input) > 1 and input.numel() > _MOST_GROUP_SUMS):
        return None
    if len(input) == 1:
        return input + recording.sum_of_rows(values).to(input.dtype)
    if groups.width != 1:
        return None
    is_member = call(torch.eq, reshape(groups, (ROWS, 1, 1)), torch.arange(len(input), device=input.device).view(-1, 1))
    sums = recording.sum_of_rows(call(torch.mul, is_member, reshape(values, (ROWS, 1, values.width))))
    return input + (sums if input.is_floating_point() else sums.round()).view_as(input).to(input.dtype)


def _scatter(
    recording: Recording, input: Value, dim: int, index: Value, messages: Value, reduce: str, with_base: bool
) -> Value | None:
    if isinstance(index, Ids) and isinstance(messages, torch.Tensor) and index.edges and index.edges.is_native:
        messages = _as_full(messages, index.edges, index.edges.count, dim) or _edge_rows(messages, dim, index)
    if not isinstance(messages, Node) or not isinstance(index, Node) or index.edges is not messages.edges:
        return None
    if dim % len(messages.shape) != messages.axis or index.shape not in ((ROWS,), messages.shape):
        return None
    if isinstance(input, torch.Tensor) and not isinstance(index, Ids) and reduce == "sum" and with_base:
        return _sum_by_group(recording, input, index, messages)
    if (endpoint := _endpoint_of(index)) is None or index.edges is None:
        return None
    base = _base_of(recording, input, dim, index.edges.type_at(endpoint))
    if base is None or base.shape != messages.shape:
        return None

    is_sum = reduce == "sum" and (with_base or is_full(base, 0))
    if endpoint == Endpoint.TARGET and not is_sum:
        is_maximum = reduce == "amax" and not with_base and is_full(patterns.strip_views(base), 0)
        return (patterns.maximum_of_sources(messages) if is_maximum else None) or Scatter(
            messages, reduce, base, with_base
        )
    total = patterns.sum_into_targets(messages) if endpoint == Endpoint.TARGET else patterns.degree(messages, endpoint)
    if total is None or not is_sum:
        raise TowardsSources(
            "it gathers at the edges' sources, and messages flow only to their targets; reverse the edges in the data"
        )
    return total if is_full(base, 0) else call(torch.add, base, total)


def scatter_add(recording: Recording, input: Value, dim: int, index: Value, src: Value) -> Value | None:
    return _scatter(recording, input, dim, index, src, "sum", True)


def scatter_reduce(
    recording: Recording, input: Value, dim: int, index: Value, src: Value, reduce: str, *, include_self: bool = True
) -> Value | None:
    return _scatter(recording, input, dim, index, src, reduce, include_self)


def index_add(
    recording: Recording, input: Value, dim: int, index: Value, source: Value, *, alpha: float = 1
) -> Value | None:
    return _scatter(recording, input, dim, index, source, "sum", True) if alpha == 1 else None


def div(recording: Recording, input: Any, other: Any, **options: Any) -> Node | None:
    are_alike = isinstance(input, Node) and isinstance(other, Node) and input.edges is other.edges
    return patterns.quotient(input, other) if are_alike and not options else None


def max_index(recording: Recording, input: Value, *args: Any, **kwargs: Any) -> torch.Tensor | None:
    """Returns the largest entry of an index, from which PyG infers a size that it was not given."""
    if args or kwargs:
        return None
    if isinstance(input, Full):
        return torch.tensor(input.value, dtype=input.dtype)
    if not isinstance(input, Ids):
        return None
    ends = (Endpoint.SOURCE, Endpoint.TARGET) if input.endpoint is None else (input.endpoint,)
    last = [vertex for vertex in map(recording.last_vertex, ends) if vertex is not None]
    types = [input.edges.type_at(end) if input.edges else input.vertex_type for end in ends]
    if last and all(types):
        return torch.tensor(max(rows_in(one, 0) for one in types) - 1)
    if last and (input.edges is None or input.edges.count > input.edges.graph.edges):
        return torch.tensor(recording.vertices - 1)  # With added self loops, every vertex is in the index.
    return torch.tensor(max(last)) if last else None


RULES: dict[str, Callable[..., Value | None]] = {
    "index_select": index_select,
    "getitem": getitem,
    "setitem": setitem,
    "cat": cat,
    "concat": cat,
    "scatter_add": scatter_add,
    "scatter_reduce": scatter_reduce,
    "index_add": index_add,
    "div": div,
    "max": max_index,
}
