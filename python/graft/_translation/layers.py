"""PyG's layers whose own code hides which rows it combines, written anew with the same weights and results."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

import torch
import torch.nn.functional as F

from graft._engine import Reduce
from graft._translation.graph_types import EdgeType
from graft._translation.nodes import Stages
from graft._translation.recording import Recording

_REDUCTIONS = {"mean": Reduce.mean, "sum": Reduce.sum, "add": Reduce.sum}


def _weights_of(conv: Any) -> torch.Tensor:
    """Returns an RGCNConv's weights in the shape [relations, in, out], with its bases or blocks multiplied out."""
    if conv.num_bases is not None:
        return (conv.comp @ conv.weight.flatten(1)).view(conv.num_relations, conv.in_channels_l, conv.out_channels)
    if conv.num_blocks is not None:
        return torch.stack([torch.block_diag(*blocks) for blocks in conv.weight])
    return conv.weight


def _rgcn(recording: Recording, conv: Any, x: Any, edge_index: Any, edge_type: Any = None) -> torch.Tensor:
    root = None if conv.root is None else conv.root.t()
    stages = Stages(_REDUCTIONS.get(conv.aggr), _weights_of(conv).transpose(1, 2), root, bias=conv.bias)
    with torch._C.DisableTorchFunction():
        fused = recording.by_relation(x, edge_index, edge_type, stages)
    return type(conv).forward(conv, x, edge_index, edge_type) if fused is None else fused


def _grouped_linear(_: Recording, layer: Any, src: torch.Tensor) -> torch.Tensor:
    """DNAConv's, which merges the axis of the rows with the next."""
    return F.linear(src, torch.block_diag(*layer.weight).t(), layer.bias)


def _hgt(
    _: Recording, conv: Any, x_dict: Mapping[str, torch.Tensor], edge_index_dict: Mapping[EdgeType, Any]
) -> dict[str, torch.Tensor]:
    """PyG stacks the rows of all types. This goes by relation, and one softmax spans all that lead into a type."""
    if not all(isinstance(edges, torch.Tensor) and edges.layout == torch.strided for edges in edge_index_dict.values()):
        return type(conv).forward(conv, x_dict, edge_index_dict)  # type: ignore[no-any-return]
    heads, width = conv.heads, conv.out_channels
    projected = {name: torch.tensor_split(rows, 3, dim=1) for name, rows in conv.kqv_lin(x_dict).items()}

    def through(matrices: Any, rows: torch.Tensor, relation: EdgeType) -> torch.Tensor:
        by_head = matrices.weight[conv.edge_types_map[relation] :: len(conv.edge_types)]
        return F.linear(rows, torch.block_diag(*by_head).t()).view(-1, heads, width // heads)

    def sum_into(queries: torch.Tensor, targets: torch.Tensor, messages: torch.Tensor) -> torch.Tensor:
        return messages.new_zeros(queries.size(0), *messages.shape[1:]).index_add_(0, targets, messages)

    def attend(queries: torch.Tensor, relations: list[EdgeType]) -> torch.Tensor:
        scores, tops = {}, []
        for relation in relations:
            sources, targets = edge_index_dict[relation]
            keys = through(conv.k_rel, projected[relation[0]][0], relation)
            products = queries.view(-1, heads, width // heads).index_select(0, targets) * keys.index_select(0, sources)
            score = scores[relation] = products.sum(-1) * (conv.p_rel["__".join(relation)] / math.sqrt(width // heads))
            lowest = score.new_full((queries.size(0), heads), -math.inf)
            tops.append(lowest.scatter_reduce(0, targets.view(-1, 1).expand_as(score), score.detach(), "amax"))
        top, totals, sums = reduce(torch.maximum, tops), [], []
        for relation, score in scores.items():
            sources, targets = edge_index_dict[relation]
            powers = (score - top.index_select(0, targets)).exp()
            values = through(conv.v_rel, projected[relation[0]][2], relation).index_select(0, sources)
            totals.append(sum_into(queries, targets, powers))
            sums.append(sum_into(queries, targets, values * powers.unsqueeze(-1)))
        return (reduce(torch.add, sums) / (reduce(torch.add, totals) + 1e-16).unsqueeze(-1)).view(-1, width)

    attended = {}
    for name in (name for name in projected if name in conv.dst_node_types):
        queries, relations = projected[name][1], [relation for relation in edge_index_dict if relation[2] == name]
        attended[name] = F.gelu(attend(queries, relations) if relations else torch.zeros_like(queries))
    results = conv.out_lin(attended)
    for name in (name for name in attended if x_dict[name].size(-1) == width):
        share = conv.skip[name].sigmoid()
        results[name] = share * results[name] + (1 - share) * x_dict[name]
    return {name: results[name] for name in attended}


_REWRITES: dict[tuple[str, str], Callable[..., Any]] = {
    ("rgcn_conv", "RGCNConv"): _rgcn,
    ("rgcn_conv", "FastRGCNConv"): _rgcn,
    ("dna_conv", "Linear"): _grouped_linear,
    ("hgt_conv", "HGTConv"): _hgt,
}


def rewrite_of(module: torch.nn.Module) -> Callable[..., Any] | None:
    """What takes the place of its `forward`, unless the user has changed it. That gets a recording and the layer."""
    forward = type(module).forward
    file = str(getattr(forward, "__module__", "")).removeprefix("torch_geometric.nn.conv.")
    rewrite = _REWRITES.get((file, getattr(forward, "__qualname__", "").partition(".")[0]))
    steps = (getattr(type(module), name, forward) for name in ("message", "aggregate", "update"))
    if rewrite is None or not all(step.__module__.startswith("torch_geometric.") for step in steps):
        return None
    has_hooks = any(
        hooks for name, hooks in vars(module).items() if name.startswith(("_propagate_", "_message_", "_aggregate_"))
    )
    return None if has_hooks or getattr(module, "explain", False) else rewrite


@contextmanager
def with_rewritten_layers(model: torch.nn.Module, recording: Recording) -> Iterator[None]:
    rewrites = {module: rewrite for module in model.modules() if (rewrite := rewrite_of(module))}
    for module, rewrite in rewrites.items():
        vars(module)["forward"] = partial(rewrite, recording, module)
    try:
        yield
    finally:
        for module in rewrites:
            del vars(module)["forward"]
