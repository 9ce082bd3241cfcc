"""Finds the engine's operations in the scores of attention, as PyG's GATConv and GATv2Conv spell them.

A pattern that is missed costs time, and never changes the result.
"""

import torch
import torch.nn.functional as F

from graft._translation.nodes import (
    AdditiveScores,
    Endpoint,
    Gather,
    Node,
    Stages,
    Transform,
    is_parameter,
    is_vertex_matrix,
)
from graft._translation.patterns import as_matrix, is_call
from graft._translation.row_wise import call


def scores_by_head(product: Node) -> Node | None:
    """Matches the sum over each head of `product`, where that is rows times one vector for each head."""
    if not is_call(product, "mul") or len(product.inputs) != 1 or len(product.tensors) != 1:
        return None
    rows, (vectors, version) = product.inputs[0], product.tensors[0]
    if rows.shape != product.shape or rows.dtype != torch.float32 or vectors._version != version:
        return None
    if not is_parameter(vectors, 1, *rows.shape[1:]):
        return None
    return _projected(as_matrix(rows), vectors[0]) if rows.edges is None else _additive(rows, vectors[0])


def _projected(rows: Node, vectors: torch.Tensor) -> Node | None:
    """a . (W h) is (a W) . h, which leaves W h to the one operation that sums it over the edges."""
    if not is_vertex_matrix(rows):
        return call(F.linear, rows, torch.block_diag(*vectors)) if rows.is_matrix else None
    weight = rows.stages.weight if type(rows) is Transform and rows.stages.present() == {"weight"} else None
    is_unchanged = all(tensor._version == version for tensor, version in rows.tensors)
    if weight is None or len(rows.inputs) > 1 or not is_unchanged or rows.grad_enabled != torch.is_grad_enabled():
        return Transform(rows, Stages(weight=torch.block_diag(*vectors)))
    folded = (weight.unflatten(0, vectors.shape) * vectors.unsqueeze(2)).sum(1)
    return Transform(rows.inputs[0], Stages(weight=folded))


def _additive(activated: Node, vectors: torch.Tensor) -> Node | None:
    if not is_call(activated, "leaky_relu") or activated.edges is None:
        return None
    both, (_, *given), named = activated.inputs[0], *activated.arguments
    slope = given[0] if given else named.get("negative_slope", 0.01)
    if not is_call(both, "add") or both.arguments.kwargs or not isinstance(slope, int | float):
        return None
    ends = {
        one.endpoint: as_matrix(one.inputs[0])
        for one in both.inputs
        if isinstance(one, Gather) and one.shape == both.shape and one.requires_grad == one.inputs[0].requires_grad
    }
    if ends.keys() != {Endpoint.SOURCE, Endpoint.TARGET} or not all(rows.is_matrix for rows in ends.values()):
        return None
    return AdditiveScores(activated.edges, ends[Endpoint.SOURCE], ends[Endpoint.TARGET], vectors, slope)
