"""Finds the engine's operations in the gathers and scatters that PyG spells them with.

A pattern that is missed costs time, and never changes the result.
"""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple, TypeGuard

import torch

from graft._engine import Reduce
from graft._translation.nodes import (
    ROWS,
    AppendLoops,
    Call,
    DatasetWeights,
    Degree,
    DegreeColumn,
    EdgeSet,
    Endpoint,
    Expand,
    Full,
    Gather,
    MaximumOfSources,
    Node,
    Reshape,
    Scatter,
    Select,
    Selection,
    Softmax,
    Stages,
    Transform,
    WithLoops,
)
from graft._translation.row_wise import call, cast, reshape


def is_call(node: object, *names: str) -> TypeGuard[Call]:
    """Whether `node` calls one of `names` and stops no gradient, so that a pattern may replace it."""
    return (
        isinstance(node, Call)
        and node.name in names
        and node.requires_grad == any(one.requires_grad for one in node.inputs)
    )


def is_full(node: object, value: float) -> bool:
    return isinstance(node, Full) and node.value == value


def strip_views(node: Node) -> Node:
    while isinstance(node, Reshape | Expand) and node.requires_grad == node.inputs[0].requires_grad:
        node = node.inputs[0]
    return node


def as_matrix(node: Node) -> Node:
    """The rows, which come first, as a matrix. A view of one gives that matrix itself, which is then fetched once."""
    base = node
    while isinstance(base, Reshape) and base.requires_grad == base.inputs[0].requires_grad and base.inputs[0].axis == 0:
        base = base.inputs[0]
    return reshape(base, (ROWS, node.width))


class _FixedWeights(NamedTuple):
    """Weights that are `scale` times the dataset's own, or times 1, on its edges, and `loops` more on each vertex."""

    scale: float
    weighted: bool
    loops: Node | None = None


def _fixed_weights(node: Node) -> _FixedWeights | None:
    node = strip_views(node)
    edges = node.edges
    if node.width != 1 or edges is None:
        return None
    if edges.is_given:
        if isinstance(node, Full):
            return _FixedWeights(node.value, weighted=False)
        return _FixedWeights(1, weighted=True) if isinstance(node, DatasetWeights) else None
    if not isinstance(node, Full | Select | AppendLoops) or not isinstance(edges, Selection | WithLoops):
        return None

    inputs = node.inputs
    if isinstance(node, Full):
        inputs = tuple(Full(on, (ROWS,), torch.float32, node.value) for on in (edges.parent, None))
    if (before := _fixed_weights(inputs[0])) is None:
        return None
    if isinstance(edges, WithLoops):
        added = cast(reshape(inputs[1], (ROWS,)), torch.float32)
        return before._replace(loops=added if before.loops is None else call(torch.add, before.loops, added))
    if edges.loops is None or not edges.parent.is_given:
        return None
    scale = before.scale if edges.loops else -before.scale
    loops = call(torch.mul, DegreeColumn(DegreeColumn.LOOPS, weighted=before.weighted), float(scale))
    return _FixedWeights(0 if edges.loops else before.scale, before.weighted, loops)


def degree(weights: Node, endpoint: Endpoint) -> Node | None:
    """Returns the sum of `weights` over each vertex's edges at that endpoint, if the dataset's degrees give it."""
    if weights.width != 1 or (fixed := _fixed_weights(weights)) is None:
        return None
    column = DegreeColumn(DegreeColumn.IN if endpoint == Endpoint.TARGET else DegreeColumn.OUT, weighted=fixed.weighted)
    value = column if fixed.scale == 1 else call(torch.mul, column, float(fixed.scale))
    if fixed.loops is not None:
        value = call(torch.add, value, fixed.loops)
    return reshape(Degree(cast(value, weights.dtype), strip_views(weights), endpoint), weights.shape)


def _factors(node: Node) -> list[Node]:
    """Splits a product into its factors, without ones. A factor with one value for each edge loses its shape."""
    if strip_views(node).width == 1:
        node = strip_views(node)
    if is_call(node, "mul") and len(node.inputs) == 2:
        return [factor for operand in node.inputs for factor in _factors(operand)]
    return [] if is_full(node, 1) else [node]


def _degree_under_inverse_root(node: Node) -> Degree | None:
    """Returns `deg` if the node is deg.pow(-0.5), with or without PyG's replacing of infinities by 0."""
    node = strip_views(node)
    if is_call(node, "masked_fill", "setitem") and len(node.inputs) == 2 and node.arguments.args[2:] == (0,):
        node, mask = node.inputs
        if not is_call(mask, "eq") or mask.arguments.args != (node, float("inf")):
            return None
    if is_call(node, "rsqrt") or (is_call(node, "pow") and not node.tensors and node.arguments.args[1:] == (-0.5,)):
        source = strip_views(node.inputs[0])
        return source if isinstance(source, Degree) else None
    return None


def _keeps_given_loop_weights(weights: Node) -> bool:
    """Whether `weights` are the dataset's, with 1 for the self loops that it lacks."""
    if not isinstance(weights, AppendLoops):
        return False
    edge_values, loop_values = weights.inputs
    if not isinstance(edge_values, Select) or not isinstance(edge_values.inputs[0], DatasetWeights):
        return False
    if not is_call(loop_values, "where") or len(loop_values.inputs) != 3:
        return False
    _, given, added = loop_values.inputs
    return (
        is_full(added, 1)
        and isinstance(given, Degree)
        and isinstance(given.weights, Select)
        and isinstance(given.weights.inputs[0], DatasetWeights)
    )


def _is_gcn_norm(edges: EdgeSet, sources: list[Node], targets: list[Node], weights: list[Node]) -> bool:
    if not edges.has_one_loop_each or len(sources) != 1 or len(targets) != 1 or sources[0] is not targets[0]:
        return False
    found = _degree_under_inverse_root(sources[0])
    if found is None or found.endpoint != Endpoint.TARGET or found.weights.edges is not edges:
        return False
    if not weights:
        return is_full(found.weights, 1) and not edges.graph.weighted
    return weights == [found.weights] and _keeps_given_loop_weights(found.weights)


def _product(factors: list[Node]) -> Node:
    return reduce(lambda a, b: call(torch.mul, a, b), factors)


def _columns(nodes: list[Node]) -> list[Node]:
    return [reshape(node, (ROWS, 1)) for node in nodes]


def _on_vertices(factors: list[Node], ones: Node, endpoint: Endpoint) -> list[Node]:
    """Returns the factors as columns, with 0 for a vertex that is no edge's `endpoint`, whose factor may be 1 / 0."""
    count = degree(ones, endpoint) if factors else None
    if count is None:
        return _columns(factors)
    return [call(torch.where, call(torch.gt, count, 0), factor, 0.0) for factor in _columns(factors)]


def _weighted_sum(edges: EdgeSet, h: Node, factors: list[Node]) -> Node | None:
    """Sums the sources' rows of the matrix `h` over the edges, times `factors` with one value for each edge."""
    sources, targets = (
        [factor.inputs[0] for factor in factors if isinstance(factor, Gather) and factor.endpoint == endpoint]
        for endpoint in (Endpoint.SOURCE, Endpoint.TARGET)
    )
    weights = [factor for factor in factors if not isinstance(factor, Gather)]
    if _is_gcn_norm(edges, sources, targets, weights):
        return Transform(h, Stages(Reduce.symmetric))

    ones = Full(edges, (ROWS, 1), torch.float32, 1)
    if len(weights) > 1 or (fixed := _fixed_weights(weights[0] if weights else ones)) is None:
        return _sum_on_edges(edges, h, _product(_columns(factors) or [ones]))

    scaled = _product([*_on_vertices(sources, ones, Endpoint.SOURCE), h])
    total: Node = Transform(scaled, Stages(Reduce.weighted_sum if fixed.weighted else Reduce.sum))
    if fixed.scale != 1:
        total = call(torch.mul, total, float(fixed.scale))
    if fixed.loops is not None:
        total = call(torch.addcmul, total, scaled, reshape(fixed.loops, (ROWS, 1)))
    return _product([*_on_vertices(targets, ones, Endpoint.TARGET), total])


def _sum_on_edges(edges: EdgeSet, h: Node, weights: Node) -> Node | None:
    return Transform(h, Stages(), weights) if edges.is_native or weights.suits_added_loops else None


def sum_into_targets(messages: Node) -> Node:
    if (found := degree(messages, Endpoint.TARGET)) is not None:
        return found
    if isinstance(messages, Reshape) and len(messages.shape) == 2 and messages.axis == 0:
        by_head = messages.inputs[0]
        if len(by_head.shape) == 3 and by_head.axis == 0 and by_head.requires_grad == messages.requires_grad:
            return reshape(sum_into_targets(by_head), messages.shape)
    factors = _factors(messages)
    gathers = [
        factor
        for factor in factors
        if isinstance(factor, Gather) and factor.endpoint == Endpoint.SOURCE and factor.width == messages.width
    ]
    is_float = all(factor.dtype == torch.float32 for factor in [messages, *factors])
    if messages.edges is None or messages.axis != 0 or not gathers or not is_float or gathers[0].axis != 0:
        return Scatter(messages)

    rows = gathers[0]
    factors.remove(rows)
    h = as_matrix(rows.inputs[0])
    total = None
    if all(factor.width == 1 for factor in factors):
        total = _weighted_sum(messages.edges, h, factors)
    elif len(factors) == 1 and len(rows.shape) == 3 and factors[0].shape == (*rows.shape[:2], 1):
        # Each head has a weight of its own.
        total = _sum_on_edges(messages.edges, h, reshape(factors[0], rows.shape[:2]))
    return Scatter(messages) if total is None else reshape(total, messages.shape)


def maximum_of_sources(messages: Node) -> Node | None:
    """Matches a maximum over the edges whose messages are the sources' rows as they are."""
    if not isinstance(messages, Gather) or messages.endpoint != Endpoint.SOURCE or not messages.is_matrix:
        return None
    if messages.requires_grad != messages.inputs[0].requires_grad:
        return None
    return MaximumOfSources(messages.inputs[0], Full(messages.edges, (ROWS,), torch.float32, 1))


def _mean(total: Node, divisor: Node) -> Node | None:
    summed, divisor = total.inputs[0] if isinstance(total, Reshape) else total, strip_views(divisor)
    if type(summed) is not Transform or summed.stages.present() != {"reduce"} or summed.stages.reduce != Reduce.sum:
        return None
    if not is_call(divisor, "clamp") or divisor.tensors or summed.requires_grad != summed.inputs[0].requires_grad:
        return None
    count = divisor.inputs[0]
    if (
        divisor.arguments != ((count,), {"min": 1})
        or not isinstance(count, Degree)
        or count.endpoint != Endpoint.TARGET
    ):
        return None
    if not is_full(count.weights, 1) or count.weights.edges is None or not count.weights.edges.is_given:
        return None
    return reshape(Transform(summed.inputs[0], Stages(Reduce.mean)), total.shape)


def _at_targets(node: Node) -> Node | None:
    return node.inputs[0] if isinstance(node, Gather) and node.endpoint == Endpoint.TARGET else None


def _softmax(powers: Node, divisor: Node) -> Node | None:
    """Matches PyG's softmax over the edges into each target: exp(s - max) / (sum + 1e-16)."""
    total = _at_targets(divisor)
    if not is_call(powers, "exp") or not is_call(total, "add") or total.tensors or total.arguments.kwargs:
        return None
    summed, shifted = total.inputs[0], powers.inputs[0]
    if total.arguments.args[1:] != (1e-16,) or not isinstance(summed, Scatter) or summed.inputs != (powers,):
        return None
    if not is_call(shifted, "sub") or len(shifted.inputs) != 2 or shifted.arguments.kwargs:
        return None
    scores, highest = shifted.inputs[0], _at_targets(shifted.inputs[1])
    if not isinstance(highest, Scatter) or highest.reduce != "amax" or scores.shape != powers.shape:
        return None
    return Softmax(scores) if scores.dtype == torch.float32 else None


def quotient(dividend: Node, divisor: Node) -> Node | None:
    """Matches a division that is a mean over the neighbours, or a softmax over them."""
    if len(dividend.shape) != len(divisor.shape) or dividend.axis != divisor.axis or divisor.width > dividend.width:
        return None
    return _mean(dividend, divisor) if dividend.edges is None else _softmax(dividend, divisor)
