"""Functions that are rewritten as others: above all sums, means and norms over all vertices or edges.

They are written in terms of other functions on the model's own tensors. Each returns None for a call that leaves the
rows' axis alone.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F

from graft._translation.lazy import LazyTensor
from graft._translation.nodes import BatchNorm, Stages, Transform, is_parameter, is_vertex_matrix
from graft._translation.recording import Recording
from graft._translation.refusal import Inexact

Dims = int | Sequence[int] | None


def _dims_with_rows(input: LazyTensor, dim: Dims) -> list[int] | None:
    given = [dim] if isinstance(dim, int) else dim or range(input.dim())
    dims = sorted(one % input.dim() for one in given)
    return dims if input.node.axis in dims else None


def _count(recording: Recording, input: LazyTensor, dims: list[int]) -> int:
    edges, axis = input.node.edges, input.node.axis
    rows = int(input.size(axis)) if edges is None or edges.is_counted else recording.count_edges(edges)
    return rows * math.prod(int(input.size(one)) for one in dims if one != axis)


def sum_over_rows(
    recording: Recording,
    input: LazyTensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> torch.Tensor | None:
    if (dims := _dims_with_rows(input, dim)) is None:
        return None
    others = [one for one in dims if one != input.node.axis]
    result = recording.sum_of_rows((input.sum(others, keepdim=True) if others else input).node)
    dtype = dtype or (input.dtype if input.dtype.is_floating_point else torch.long)
    result = (result if dtype.is_floating_point else result.round()).to(dtype)
    return result if keepdim else result.squeeze(dims)


def mean(
    recording: Recording,
    input: LazyTensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> torch.Tensor | None:
    if (dims := _dims_with_rows(input, dim)) is None:
        return None
    return input.sum(dims, keepdim, dtype=dtype) / _count(recording, input, dims)


def var(
    recording: Recording,
    input: LazyTensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> torch.Tensor | None:
    unbiased = dim if isinstance(dim, bool) else unbiased  # In x.var(False), the first argument is `unbiased`.
    if (dims := _dims_with_rows(input, None if isinstance(dim, bool) else dim)) is None:
        return None
    squares = (input - input.mean(dims, keepdim=True)).square().sum(dims, keepdim)
    return squares / (_count(recording, input, dims) - (unbiased if correction is None else correction))


def std(recording: Recording, *args: Any, **kwargs: Any) -> torch.Tensor | None:
    result = var(recording, *args, **kwargs)
    return None if result is None else result.sqrt()


def batch_norm(
    recording: Recording,
    input: LazyTensor,
    running_mean: torch.Tensor | None,
    running_var: torch.Tensor | None,
    weight: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> torch.Tensor | None:
    if input.node.axis == 1:
        return None
    dims = [one for one in range(input.dim()) if one != 1]
    by_channel = [-1, *[1] * (input.dim() - 2)]
    if training and running_mean is not None and recording.is_in_checkpoint:
        raise Inexact(
            "a batch norm in an activation checkpoint updates its statistics again in backward; "
            "call it without the checkpoint, which saves no memory in Graft"
        )

    def note(means: torch.Tensor, variances: torch.Tensor, count: torch.Tensor) -> None:
        if running_mean is not None and running_var is not None:
            unbiased = variances.detach() * (count / (count - 1).clamp_min(1))
            running_mean.lerp_(means.detach().to(running_mean.device), momentum)
            running_var.lerp_(unbiased.to(running_var.device), momentum)

    node = recording.node_of(input)
    if (
        training
        and is_vertex_matrix(node)
        and all(one is None or is_parameter(one, node.width) for one in (weight, bias))
    ):
        statistics = recording.statistics_of(node, lambda found: note(found.mean, found.variance, found.count))
        ones = torch.ones(node.width, device=recording.device)
        norm = BatchNorm(statistics, ones if weight is None else weight, eps)
        return recording.lazy(Transform(node, Stages(norm=norm, bias=ones * 0 if bias is None else bias)))

    if training:
        means = input.mean(dims)
        centred = input - means.view(by_channel)
        variances = (centred * centred).mean(dims)
        note(means, variances, means.new_tensor(_count(recording, input, dims)))
    else:
        assert running_mean is not None and running_var is not None
        centred, variances = input - running_mean.clone().view(by_channel), running_var

    scale = (variances + eps).rsqrt() if weight is None else weight * (variances + eps).rsqrt()
    scale = scale.view(by_channel)
    return centred * scale if bias is None else torch.addcmul(bias.view(by_channel), centred, scale)


def instance_norm(
    recording: Recording, input: LazyTensor, *args: Any, use_input_stats: bool = True, **kwargs: Any
) -> torch.Tensor | None:
    """With the whole graph as its one instance, an instance norm is a batch norm."""
    if input.node.axis < 2 or input.size(0) != 1:
        return None
    return batch_norm(recording, input, *args, **kwargs | {"training": use_input_stats})


def norm(
    recording: Recording, input: LazyTensor, p: Any = 2, dim: Dims = None, keepdim: bool = False, **options: Any
) -> Any:
    power = 2 if p == "fro" else p
    if (dims := _dims_with_rows(input, dim)) is None or power not in (1, 2) or any(options.values()):
        return None
    return input.abs().sum(dims, keepdim) if power == 1 else input.square().sum(dims, keepdim).sqrt()


def normalize(
    recording: Recording, input: LazyTensor, p: float = 2, dim: Dims = 1, eps: float = 1e-12, out: None = None
) -> Any:
    size = norm(recording, input, p, dim, keepdim=True)
    return None if size is None else input / size.clamp_min(eps)


def multi_head_attention(
    recording: Recording, query: LazyTensor, key: torch.Tensor, value: torch.Tensor, *given: Any, **options: Any
) -> tuple[torch.Tensor, torch.Tensor | None] | None:
    """Each row is a sequence of its own, as in a transformer layer for each vertex."""
    if len(given) != 10 or query.dim() != 3 or query.node.axis != 1:
        return None
    width, heads, in_weight, in_bias, key_bias, _, adds_zeros, dropout, out_weight, out_bias = given
    unusual = (key_bias, *map(options.get, ("key_padding_mask", "static_k", "static_v")))
    mask = options.get("attn_mask")
    if adds_zeros or in_weight is None or any(one is not None for one in unusual):
        return None
    if mask is not None and (mask.dim() != 2 or not mask.is_floating_point()):
        return None

    biases = [None] * 3 if in_bias is None else in_bias.chunk(3)
    queries, keys, values = (
        F.linear(rows, weight, bias).unflatten(2, (heads, width // heads)).permute(1, 2, 0, 3)
        for rows, weight, bias in zip((query, key, value), in_weight.chunk(3), biases, strict=True)
    )
    scores = queries @ keys.transpose(2, 3) / math.sqrt(width // heads)
    weights = F.dropout((scores if mask is None else scores + mask).softmax(3), dropout, options.get("training", True))
    result = F.linear((weights @ values).permute(2, 0, 1, 3).flatten(2), out_weight, out_bias)
    if not options.get("need_weights", True):
        return result, None
    return result, weights.mean(1) if options.get("average_attn_weights", True) else weights


def bernoulli(recording: Recording, input: LazyTensor) -> torch.Tensor:
    return (torch.rand_like(input, dtype=torch.float32) < input).to(input.dtype)


def _in_shape_of(name: str) -> Callable[..., torch.Tensor]:
    """Rewrites x.view_as(y) and its kin as x.view(y.shape), so that the result does not depend on y's node."""
    return lambda recording, input, other: getattr(input, name)(other.shape)


RULES: dict[str, Callable[..., Any]] = {
    "sum": sum_over_rows,
    "mean": mean,
    "var": var,
    "std": std,
    "batch_norm": batch_norm,
    "instance_norm": instance_norm,
    "norm": norm,
    "normalize": normalize,
    "bernoulli": bernoulli,
    "multi_head_attention_forward": multi_head_attention,
    **{f"{name}_as": _in_shape_of(name) for name in ("expand", "view", "reshape")},
}
