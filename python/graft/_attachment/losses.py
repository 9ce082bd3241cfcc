"""Torch's losses that are sums over the rows, so that each rank can compute its own part."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F

from graft._attachment.tensors import ScriptTensor
from graft._attachment.values import Values
from graft._translation.arguments import Arguments

_OF_CLASSES = {F.cross_entropy, F.nll_loss}
_OF_ENTRIES = {F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.huber_loss, F.binary_cross_entropy}
LOSSES = {*_OF_CLASSES, *_OF_ENTRIES, F.binary_cross_entropy_with_logits}

_signature_of = cache(inspect.signature)


def _divisor_of_mean(function: object, scores: torch.Tensor, target: torch.Tensor, options: dict[str, Any]) -> Any:
    """None if the shapes or the options are not of the plain kind."""
    if function not in _OF_CLASSES:
        pos_weight = options.get("pos_weight")
        is_plain = target.shape == scores.shape and options.get("weight") is None
        by_column = pos_weight is None or pos_weight.numel() == 1 or pos_weight.dim() < scores.dim()
        return target.numel() if is_plain and by_column else None
    if scores.dim() != 2:
        return None
    if target.is_floating_point():
        return len(target) if target.shape == scores.shape else None
    if target.shape != scores.shape[:1]:
        return None
    counted = target[target != options["ignore_index"]]
    return len(counted) if options["weight"] is None else options["weight"][counted].sum()


def loss_over_ranks(values: Values, function: Callable[..., Any], arguments: Arguments) -> torch.Tensor | None:
    """Returns None unless the scores' rows lie on the ranks, and the rest is plain and constant."""
    bound = _signature_of(function).bind(*arguments.args, **arguments.kwargs)
    bound.apply_defaults()
    options = dict(bound.arguments)
    scores, target, reduction = options.pop("input"), options.pop("target"), options.pop("reduction")
    others = [one for one in (target, *options.values()) if isinstance(one, torch.Tensor)]
    if not isinstance(scores, ScriptTensor) or not scores.expression.needs_pass or scores.node.axis != 0:
        return None
    if any(one.requires_grad for one in others) or reduction not in ("mean", "sum"):
        return None
    if any(options.get(name) is not None for name in ("size_average", "reduce")):
        return None
    target = values.plain(target)
    if (divisor := _divisor_of_mean(function, scores, target, options)) is None:
        return None

    share = values.share_of(scores.expression, "loss")
    own, places = share.pick(scores.expression.vertices)
    target = target if places is None else target[places.to(target.device)]
    part = function(own.to(scores.device), target, reduction="sum", **options)
    total = share.plan.sum(part.to(own.device)).to(scores.device)
    return total / divisor if reduction == "mean" else total
