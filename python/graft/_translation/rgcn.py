"""Runs PyG's RGCNConv as the engine's own operation."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from graft._engine import Reduce
from graft._translation.nodes import ByRelation, Node, Stages
from graft._translation.pass_recording import PassRecording
from graft._translation.refusal import Inexact
from graft._translation.row_wise import rows_of_table

_REDUCTIONS = {"mean": Reduce.mean, "sum": Reduce.sum, "add": Reduce.sum}


def _weights_of(conv: Any) -> torch.Tensor:
    """Returns an RGCNConv's weights in the shape [relations, in, out], with its bases or blocks multiplied out."""
    if conv.num_bases is not None:
        return (conv.comp @ conv.weight.flatten(1)).view(conv.num_relations, conv.in_channels_l, conv.out_channels)
    if conv.num_blocks is not None:
        return torch.stack([torch.block_diag(*blocks) for blocks in conv.weight])
    return conv.weight


def _rgcn(recording: PassRecording, conv: Any, x: Any, edge_index: Any, edge_type: Any = None) -> torch.Tensor:
    h, constants = recording.node_of(x), recording.constants
    if recording.node_of(edge_type) is not constants.edge_type:
        # The model has made its own edge_type, so PyG's code runs.
        return type(conv).forward(conv, x, edge_index, edge_type)
    if recording.node_of(edge_index) is not constants.edge_index:
        raise Inexact("RGCNConv must get the edge_index of the data unchanged, beside its edge_type")
    if isinstance(h, torch.Tensor) and h.shape[:1] == (recording.graph.vertices,):
        h = rows_of_table(h, 0)
    if not isinstance(h, Node) or not h.is_matrix or h.edges is not None or conv.aggr not in _REDUCTIONS:
        raise Inexact(
            "RGCNConv runs with the aggr mean or sum, on one matrix of features; "
            "give it one, such as the weight of an Embedding"
        )
    relations = max(1, len(recording.graph.relation_sizes))
    if relations > conv.num_relations:
        raise Inexact(f"RGCNConv has {conv.num_relations} relations, and the data has {relations}")
    weight, root = _weights_of(conv)[:relations].transpose(1, 2), None if conv.root is None else conv.root.t()
    return recording.lazy(ByRelation(h, Stages(_REDUCTIONS[conv.aggr], weight, root, bias=conv.bias)))


def _is_rgcn(module: torch.nn.Module) -> bool:
    """Whether the module is an RGCNConv whose `forward` and `message` are PyG's own."""
    owners = {getattr(getattr(type(module), name, None), "__module__", "") for name in ("forward", "message")}
    return owners == {"torch_geometric.nn.conv.rgcn_conv"}


@contextmanager
def with_fused_rgcn(model: torch.nn.Module, recording: PassRecording) -> Iterator[None]:
    convs = [module for module in model.modules() if _is_rgcn(module)]
    for conv in convs:
        vars(conv)["forward"] = partial(_rgcn, recording, conv)
    try:
        yield
    finally:
        for conv in convs:
            del vars(conv)["forward"]
