"""The rules that only an attached model has, since it can fall back on whole tensors."""

from collections.abc import Sequence

import torch

from graft._attachment.graphs import ScriptGraph
from graft._attachment.tensors import Expression, ScriptTensor
from graft._engine import Reduce
from graft._translation import row_rules
from graft._translation.arguments import Arguments
from graft._translation.declared import index_entries
from graft._translation.lazy import RowCount
from graft._translation.nodes import rows_in
from graft._translation.refusal import Inexact

FACTORIES = {name: rule for name, rule in row_rules.RULES_WITHOUT_ROWS.items() if name not in ("rand", "randn")}
"""Random tensors come from torch's generator, as in the plain script."""


def _devices_in(name: str, arguments: Arguments) -> list[torch.device]:
    if name in ("cpu", "cuda"):
        return [torch.device(name)]
    given = [arguments.kwargs.get("device"), *(arguments.args[1:2] if name in ("to", "type_as") else ())]
    named = [one.device if isinstance(one, torch.Tensor) else one for one in given]
    return [torch.device(one) for one in named if isinstance(one, torch.device | str | int)]


def require_usual_context(name: str, arguments: Arguments, lazy: Sequence[ScriptTensor], device: torch.device) -> None:
    """Raises Inexact for a call that no rule is made for."""
    if any(one.expression.vertices is not None for one in lazy):
        raise Inexact(f"`{name}` reads some vertices' rows, and is none of torch's losses")
    if arguments.kwargs.get("out") is not None or arguments.kwargs.get("requires_grad"):
        raise Inexact(f"`{name}` has `out` or `requires_grad`")
    if torch.is_autocast_enabled(device.type):
        raise Inexact("it computes under autocast, and Graft computes in float32")
    if any(one.type != device.type for one in _devices_in(name, arguments)) or (
        name == "type" and len(arguments.leaves()) != 2
    ):
        raise Inexact("it moves the rows to another device")
    for tensor in (leaf for leaf in arguments.leaves() if isinstance(leaf, torch.Tensor)):
        if not isinstance(tensor, ScriptTensor) and tensor.requires_grad and tensor.dtype != torch.float32:
            raise Inexact(f"it trains a tensor of {tensor.dtype}, and Graft sums gradients in float32")


def pick_vertices(name: str, rows: object, arguments: Arguments) -> Expression | None:
    """For rows[mask] and rows[vertices], with a plain mask or list."""
    if name not in ("getitem", "index_select") or not isinstance(rows, ScriptTensor):
        return None
    expression, axis = rows.expression, rows.node.axis
    if not expression.needs_pass or rows.memory.values is not None or arguments.kwargs or axis != 0:
        return None
    if name == "index_select":
        index, others = arguments.args[2], [slice(None) if arguments.args[1] in (0, -rows.dim()) else None]
    else:
        index, *others = index_entries(arguments.args[1], rows.dim()) or [None]
    if (
        type(index) is not torch.Tensor
        or index.dim() != 1
        or not all(isinstance(one, slice) and one == slice(None) for one in others)
    ):
        return None
    if index.dtype == torch.bool and len(index) == len(rows):
        index = index.nonzero().squeeze(1)
    elif index.dtype != torch.long or len(index) > len(rows):
        return None
    if len(index) == 0 or index.min() < 0 or index.max() >= len(rows):
        return None
    if rows.requires_grad and not torch.is_grad_enabled():
        return None
    return Expression(expression.node, expression.graph, expression.has_hop, vertices=index.clone())


def with_row_counts(name: str, arguments: Arguments, vertices: int) -> Arguments:
    """PyG sizes the tensor that it sums messages into by the features, which may be a plain tensor."""
    like, *others = arguments.leaves()
    if name not in ("new_zeros", "new_ones", "new_empty", "new_full") or not isinstance(like, ScriptTensor):
        return arguments
    space = like.node.edges.target_type if like.node.edges else like.node.vertex_type
    rows = rows_in(space, vertices)
    if (
        any(isinstance(leaf, RowCount) for leaf in others)
        or [leaf for leaf in others if type(leaf) is int].count(rows) != 1
    ):
        return arguments
    return arguments.map(lambda leaf: RowCount(leaf, space) if type(leaf) is int and leaf == rows else leaf)


def is_sparse_product(name: str, arguments: Arguments) -> bool:
    first = arguments.args[0] if len(arguments.args) > 1 else None
    return (
        name in ("sparse_mm", "spmm", "mm", "matmul")
        and isinstance(first, torch.Tensor)
        and first.layout != torch.strided
    )


def reduction_for(graph: ScriptGraph, name: str) -> Reduce:
    """Of a product with its adjacency. Raises Inexact if the engine does not have it."""
    reductions = {"sum": Reduce.weighted_sum} if graph.weighted else {"sum": Reduce.sum, "mean": Reduce.mean}
    if name not in reductions:
        raise Inexact(f"the sparse product takes the {name}")
    return reductions[name]
