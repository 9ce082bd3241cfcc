"""The arguments and results of models for typed graphs, and PyG's RGCNConv as the engine's own operation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from graft._engine import Reduce
from graft._translation.graph_types import EdgeType, GraphTypes
from graft._translation.nodes import ByRelation, Node, Stages
from graft._translation.refusal import Inexact
from graft._translation.row_wise import rows_of_table

if TYPE_CHECKING:
    from graft._translation.recorder import Recorder

_REDUCTIONS = {"mean": Reduce.mean, "sum": Reduce.sum, "add": Reduce.sum}


class Dictionaries(NamedTuple):
    x_dict: dict[str, torch.Tensor]
    edge_index_dict: dict[EdgeType, torch.Tensor]


def outputs_by_type(result: Any, types: GraphTypes, *, of_all: bool) -> dict[int, Any]:
    """Those that count: every type's embeddings for links, and else the scores of the type with the labels."""
    if not isinstance(result, Mapping):
        if types.labelled < 0:
            raise Inexact("no type has labels, so it must return a dict with the rows of each type")
        return {types.labelled: result}
    given = {number: result[name] for number, name in enumerate(types.names) if result.get(name) is not None}
    if of_all or types.labelled < 0:
        if not given or len({rows.shape[1:] for rows in given.values()}) > 1:
            raise Inexact("it must give the rows of all types one width")
        return given
    if types.labelled not in given:
        raise Inexact(f"its result has no scores for '{types.names[types.labelled]}', which has the labels")
    return {types.labelled: given[types.labelled]}


def joined(outputs: dict[int, torch.Tensor], x: torch.Tensor, types: GraphTypes) -> torch.Tensor:
    """From a tensor for each type, with rows for all vertices, to each vertex's own row; zeros if it has none."""
    parts = [
        torch.where(x[:, types.mark_of(number), None] > 0, rows if rows.dim() == 2 else rows.unsqueeze(1), 0.0)
        for number, rows in outputs.items()
    ]
    return sum(parts[1:], parts[0])


def _weights_of(conv: Any) -> torch.Tensor:
    """[relations, in, out]."""
    if conv.num_bases is not None:
        return (conv.comp @ conv.weight.flatten(1)).view(conv.num_relations, conv.in_channels_l, conv.out_channels)
    if conv.num_blocks is not None:
        return torch.stack([torch.block_diag(*blocks) for blocks in conv.weight])
    return conv.weight


def _rgcn(recorder: Recorder, conv: Any, x: Any, edge_index: Any, edge_type: Any = None) -> torch.Tensor:
    h, constants = recorder.node_of(x), recorder.constants
    if recorder.node_of(edge_type) is not constants.edge_type:  # the model has made its own
        return type(conv).forward(conv, x, edge_index, edge_type)
    if recorder.node_of(edge_index) is not constants.edge_index:
        raise Inexact("RGCNConv must get the edge_index of the data unchanged, beside its edge_type")
    if isinstance(h, torch.Tensor) and h.shape[:1] == (recorder.graph.vertices,):
        h = rows_of_table(h, 0)
    if not isinstance(h, Node) or not h.is_matrix or h.edges is not None or conv.aggr not in _REDUCTIONS:
        raise Inexact(
            "RGCNConv runs with the aggr mean or sum, on one matrix of features; "
            "give it one, such as the weight of an Embedding"
        )
    relations = max(1, len(recorder.graph.relation_sizes))
    if relations > conv.num_relations:
        raise Inexact(f"RGCNConv has {conv.num_relations} relations, and the data has {relations}")
    weight, root = _weights_of(conv)[:relations].transpose(1, 2), None if conv.root is None else conv.root.t()
    return recorder.lazy(ByRelation(h, Stages(_REDUCTIONS[conv.aggr], weight, root, conv.bias)))


def _is_rgcn(module: torch.nn.Module) -> bool:
    """One whose arithmetic is PyG's own."""
    owners = {getattr(getattr(type(module), name, None), "__module__", "") for name in ("forward", "message")}
    return owners == {"torch_geometric.nn.conv.rgcn_conv"}


@contextmanager
def with_fused_rgcn(model: torch.nn.Module, recorder: Recorder) -> Iterator[None]:
    convs = [module for module in model.modules() if _is_rgcn(module)]
    for conv in convs:
        vars(conv)["forward"] = partial(_rgcn, recorder, conv)
    try:
        yield
    finally:
        for conv in convs:
            del vars(conv)["forward"]
