"""Which calls of torch treat each row by itself, as its documentation says.

A call that is not declared here counts as mixing the rows, whatever it does to a sample of them.
"""

from functools import cache
from typing import Any

import torch

from graft._translation.arguments import Arguments
from graft._translation.nodes import ROWS, Node

RESHAPES = {"view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "ravel"}
EXPANSIONS = {"expand", "broadcast_to"}


def _names(text: str) -> set[str]:
    return set(text.split())


# These act on each entry, and torch has not tagged all of them so.
_OF_ENTRIES = _names("""
    radd rsub rmul rdiv rtruediv rpow rmod floordiv rfloordiv floor_divide mod and or xor rand ror rxor invert pos
    lshift rshift multiply divide subtract negative absolute clip greater less greater_equal less_equal not_equal fix
    arccos arcsin arctan arctan2 arccosh arcsinh arctanh isclose isfinite isreal fmax fmin heaviside where masked_fill
    detach to half bfloat16 short byte char clone relu relu6 leaky_relu elu selu celu gelu silu mish prelu hardtanh
    hardswish hardsigmoid hardshrink softshrink tanhshrink softplus softsign log_sigmoid logsigmoid threshold
    special_expit special_logit special_erf special_erfc special_gammaln special_digamma special_entr special_xlogy
    special_expm1 special_log1p special_ndtr special_sinc special_exp2 lerp one_hot broadcast_tensors
""")

# If one of these combined the rows, its result would lack their axis, or it would take only one number of them.
_BY_SHAPE = _names("""
    sum nansum mean nanmean prod amax amin aminmax max min argmax argmin median mode var std var_mean std_mean all any
    logsumexp count_nonzero norm linalg_norm linalg_vector_norm linalg_vecdot cosine_similarity pairwise_distance
    linear bilinear matmul rmatmul mm bmm mv addmm addmv baddbmm outer inner einsum tensordot cdist cross linalg_cross
    layer_norm rms_norm cat concat concatenate stack hstack dstack column_stack unbind select narrow split
    split_with_sizes chunk tensor_split repeat tile repeat_interleave t T mT transpose swapaxes swapdims permute
    movedim moveaxis diag_embed topk glu mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy kl_div
    binary_cross_entropy_with_logits
""")

# These work along the axis that they are given. Each has that argument's place and its default.
_ALONG_AN_AXIS: dict[str, tuple[int, int | None]] = {
    **dict.fromkeys(_names("softmax log_softmax softmin special_softmax special_log_softmax flip"), (1, None)),
    **dict.fromkeys(_names("cumsum cumprod cummax cummin logcumsumexp"), (1, None)),
    **dict.fromkeys(_names("index_select index_add index_fill index_copy gather"), (1, None)),
    **dict.fromkeys(_names("scatter scatter_add scatter_reduce"), (1, None)),
    **dict.fromkeys(_names("sort argsort"), (1, -1)),
    **dict.fromkeys(_names("roll take_along_dim"), (2, None)),
    "normalize": (2, 1),
    "diff": (2, -1),
}

# These treat the entries of their first axis apart, given so many axes.
_OF_A_BATCH = {
    **dict.fromkeys(_names("group_norm cross_entropy nll_loss gru_cell lstm_cell rnn_tanh_cell rnn_relu_cell"), 2),
    **dict.fromkeys(_names("conv1d max_pool1d avg_pool1d adaptive_avg_pool1d adaptive_max_pool1d pad tril triu"), 3),
    **dict.fromkeys(_names("scaled_dot_product_attention instance_norm"), 3),
    **dict.fromkeys(_names("conv2d max_pool2d avg_pool2d adaptive_avg_pool2d adaptive_max_pool2d"), 4),
}


@cache
def _is_pointwise(name: str) -> bool:
    operation = getattr(torch.ops.aten, name, None) if name.isidentifier() else None
    overloads: list[str] = getattr(operation, "overloads", list)()
    return name in _OF_ENTRIES or any(torch.Tag.pointwise in getattr(operation, one).tags for one in overloads)


def index_entries(key: Any, dims: int) -> list[Any]:
    """Returns the entries of an index, with full slices in place of its ellipsis."""
    entries = list(key) if isinstance(key, tuple) else [key]
    for at, entry in enumerate(entries):
        if entry is Ellipsis:
            spanned = dims - sum(map(_axes_taken_by, entries))
            return [*entries[:at], *[slice(None)] * spanned, *entries[at + 1 :]]
    return entries


def _axes_taken_by(entry: Any) -> int:
    if getattr(entry, "dtype", None) == torch.bool:
        return len(entry.shape)
    return int(entry is not None and entry is not Ellipsis)


def _leaves_rows_in_place(name: str, indexed: Node, key: Any) -> bool:
    axis = 0
    for entry in index_entries(key, len(indexed.shape)):
        axis += _axes_taken_by(entry)
        if axis > indexed.axis:
            assigns_by_mask = name == "setitem" and isinstance(entry, Node) and entry.dtype == torch.bool
            return assigns_by_mask or (isinstance(entry, slice) and entry.step in (None, 1))
    return True


def _is_across_rows(name: str, first: Node, arguments: Arguments) -> bool:
    place, default = _ALONG_AN_AXIS[name]
    named = (arguments.kwargs[key] for key in ("dim", "dims", "axis") if key in arguments.kwargs)
    given = arguments.args[place:] if name == "flip" else arguments.args[place : place + 1]
    axes = Arguments(given or (next(named, default),), {}).leaves()
    return not all(isinstance(axis, int) and first.shape[axis % len(first.shape)] != ROWS for axis in axes)


def _looks_up_rows(name: str, arguments: Arguments) -> bool:
    """Whether it reads a plain tensor at the indices that are a node's values."""
    if name == "embedding":
        options = arguments.kwargs
        is_plain = not any(options.get(key) for key in ("max_norm", "scale_grad_by_freq", "sparse"))
        return is_plain and not isinstance(arguments.args[1], Node)
    by_number = all(leaf.dtype != torch.bool for leaf in arguments.leaves() if isinstance(leaf, Node))
    return name in ("getitem", "index_select") and by_number and not isinstance(arguments.args[0], Node)


def is_row_wise(name: str, arguments: Arguments) -> bool:
    """Whether the call treats each row by itself, provided that its result has the rows along one axis."""
    first = arguments.args[0] if arguments.args else None
    if name == "where" and len(arguments.leaves()) == 1:
        return False
    if name in _BY_SHAPE | RESHAPES | EXPANSIONS or _is_pointwise(name) or _looks_up_rows(name, arguments):
        return True
    if not isinstance(first, Node):
        return False
    if name in ("getitem", "setitem"):
        return _leaves_rows_in_place(name, first, arguments.args[1])
    if name in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
        return _has_rows_as_batch(first, arguments)
    if name in _ALONG_AN_AXIS:
        return not _is_across_rows(name, first, arguments)
    return name in _OF_A_BATCH and first.axis == 0 and len(first.shape) >= _OF_A_BATCH[name]


def _has_rows_as_batch(sequences: Node, arguments: Arguments) -> bool:
    batch_first = arguments.args[-1]
    return len(sequences.shape) == 3 and sequences.axis == (0 if batch_first else 1)
