"""Merges a Transform with those that only it reads, so that the engine makes one pass over the rows for all."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeGuard

import torch

from graft._engine import Reduce
from graft._translation.nodes import Add, Node, Stages, Transform
from graft._translation.patterns import is_call

IsSingleUse = Callable[[Node], TypeGuard[Transform]]


def fuse(nodes: Sequence[Node]) -> None:
    """Fuses the nodes yet to be computed, which come in topological order. No node's value changes."""
    uses = Counter(source for node in nodes for source in node.inputs)
    pending = set(nodes)
    for node in nodes:

        def is_single_use(source: Node, reader: Node = node) -> TypeGuard[Transform]:
            is_only_read_here = source in pending and uses[source] == 1 and source.grad_enabled == reader.grad_enabled
            return isinstance(source, Transform) and is_only_read_here

        if _is_plain_sum(node):
            _fuse_root(node, is_single_use)
        elif isinstance(node, Transform) and is_single_use(before := node.inputs[0]):
            (_fuse_product_of_sum if _is_plain_sum(before) else _fuse_stages)(node, before, is_single_use)


def _is_plain_sum(node: Node) -> TypeGuard[Add]:
    return isinstance(node, Add) and not node.is_fused


def _merge(node: Transform, inputs: Sequence[Node], *parts: Transform, **changes: torch.Tensor | None) -> None:
    stages = {name: getattr(part.stages, name) for part in (*parts, node) for name in part.stages.present()}
    stages.update(changes)
    node.stages = Stages(**stages)
    node.inputs = tuple(inputs)
    node.tensors += [tensor for part in parts for tensor in part.tensors]


def _fuse_stages(node: Transform, before: Transform, _: IsSingleUse) -> None:
    own, earlier = node.stages.present(), before.stages.present()
    if node.edge_weights is not None or own == {"reduce"}:
        if earlier == {"weight"} and before.edge_weights is None and own <= {"reduce"}:
            _merge(node, (*before.inputs, *node.inputs[1:]), before)
    elif "weight" in own:
        if earlier == {"reduce"} and "reduce" not in own:
            _merge(node, before.inputs, before)
    elif own in ({"bias"}, {"relu"}, {"dropout"}):
        later_stages = set(Stages._fields[Stages._fields.index(min(own)) :])
        multiplies = bool(earlier & {"reduce", "weight", "norm"}) or before.edge_weights is not None
        if not earlier & later_stages and (multiplies or "bias" not in own | earlier):
            _merge(node, before.inputs, before)


def _fuse_root(node: Add, is_single_use: IsSingleUse) -> None:
    """Fuses reduce(h) @ weight.T + h @ root_weight.T, as in GraphSAGE."""
    for reduced, root in (node.inputs, node.inputs[::-1]):
        if not is_single_use(reduced) or not is_single_use(root) or reduced.inputs != root.inputs:
            continue
        first, second = reduced.stages.present(), root.stages.present()
        if (
            first - {"bias"} == {"reduce", "weight"}
            and second - {"bias"} == {"weight"}
            and "bias" not in first & second
        ):
            _merge(node, reduced.inputs, root, reduced, root_weight=root.stages.weight)
            node.is_fused = True
            return


def _fuse_product_of_sum(node: Transform, total: Transform, is_single_use: IsSingleUse) -> None:
    """Fuses (sum(h) + factor * h) @ weight.T, as in GIN."""
    reduced, root = total.inputs
    weight = node.stages.weight
    if weight is None or node.stages.present() - {"weight", "bias"} or node.edge_weights is not None:
        return
    if (
        not is_single_use(reduced)
        or reduced.stages.present() != {"reduce"}
        or reduced.stages.reduce == Reduce.symmetric
    ):
        return
    if (root,) == reduced.inputs:
        _merge(node, reduced.inputs, reduced, root_weight=weight.view_as(weight))
    elif is_call(root, "mul") and root.inputs == reduced.inputs and len(root.tensors) == 1:
        factor, version = root.tensors[0]
        if factor.numel() == 1 and factor._version == version and root.grad_enabled == node.grad_enabled:
            with torch.set_grad_enabled(node.grad_enabled):
                _merge(node, reduced.inputs, reduced, root_weight=weight * factor.reshape(()))
