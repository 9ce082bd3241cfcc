"""Maxima and products over all rows, of which each rank computes its own part. Each returns None for another call."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from graft._attachment.tensors import ScriptTensor
from graft._attachment.values import Values


def _lies_on_ranks(value: object) -> bool:
    if not isinstance(value, ScriptTensor):
        return False
    return value.expression.needs_pass and value.dtype == torch.float32 and value.node.width > 0


def _extreme(
    sign: int, values: Values, input: Any, dim: Any = None, keepdim: bool = False, *, with_indices: bool
) -> Any:
    """As in torch, equal entries share the gradient, unless the index of the first is returned."""
    if not _lies_on_ranks(input) or not (
        dim is None or (isinstance(dim, int) and dim % input.dim() == input.node.axis)
    ):
        return None
    share, axis = values.share_of(input.expression, "extreme"), input.node.axis
    own, places = share.pick(None)
    own = (sign * own).movedim(axis, 0)
    own = own.flatten() if dim is None else own
    own = torch.cat([own, own.new_full((1, *own.shape[1:]), -math.inf)])  # A rank may have no rows.
    if with_indices and dim is not None:
        best, first = own.max(0)
        first = first if places is None else torch.cat([places, places.new_tensor([input.size(axis)])])[first]
        candidates, firsts = share.plan.by_rank(best), share.plan.by_rank(first)
        is_best = (candidates == candidates.amax(0)) | candidates.isnan()
        indices, ranks = firsts.masked_fill(~is_best, input.size(axis)).min(0, keepdim=True)
        results = (sign * candidates.gather(0, ranks)).movedim(0, axis), indices.movedim(0, axis)
        kind = torch.return_types.max if sign > 0 else torch.return_types.min
        return kind([(one if keepdim else one.squeeze(axis)).to(input.device) for one in results])

    top = share.plan.by_rank(own.detach().amax(0)).amax(0)
    is_best = (own == top) & top.isfinite()
    change = share.plan.sum(torch.where(is_best, own - own.detach(), 0).sum(0))
    result = (sign * (top + change / share.plan.sum(is_best.sum(0).float()).clamp_min(1))).to(input.device)
    if not keepdim:
        return result
    return result.view([1] * input.dim()) if dim is None else result.unsqueeze(axis)


def _product(values: Values, input: Any, other: Any) -> torch.Tensor | None:
    """For a.T @ b, where both have a row for each vertex."""
    if not _lies_on_ranks(input) or not _lies_on_ranks(other) or (input.dim(), other.dim()) != (2, 2):
        return None
    if (input.node.axis, other.node.axis) != (1, 0) or input.node.space != other.node.space:
        return None
    both = torch.cat([input.t(), other], 1)
    if not isinstance(both, ScriptTensor):
        return None
    share = values.share_of(both.expression, "product")
    left, right = share.own_rows().split([input.node.width, other.node.width], 1)
    return share.plan.sum(left.t() @ right).to(input.device)


RULES: dict[str, Callable[..., Any]] = {
    "max": partial(_extreme, 1, with_indices=True),
    "min": partial(_extreme, -1, with_indices=True),
    "amax": partial(_extreme, 1, with_indices=False),
    "amin": partial(_extreme, -1, with_indices=False),
    "matmul": _product,
    "mm": _product,
}
