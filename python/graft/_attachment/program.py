"""The nodes that one pass computes, cut loose from the script."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from graft import _engine
from graft._attachment.shares import Plan, Share
from graft._errors import InputError
from graft._translation.arguments import Arguments
from graft._translation.evaluator import Evaluator
from graft._translation.nodes import BatchNorm, Earlier, Features, Full, Node, Results, Stages, Transform
from graft._translation.refusal import CHANGED_DATA
from graft._translation.schedule import dependencies_of


def _copies_of(
    order: Sequence[Node], copies: dict[Node, Node], change: Callable[[torch.Tensor], torch.Tensor]
) -> dict[Node, Node]:
    """Adds a copy of each node that `copies` lacks, which reads the other copies and the changed tensors."""

    def copy_of(value: Any) -> Any:
        if isinstance(value, Node):
            return copies.get(value, value)
        if isinstance(value, torch.Tensor):
            return change(value)
        if isinstance(value, Arguments):
            return value.map(copy_of)
        if isinstance(value, Stages | BatchNorm):
            return type(value)(*map(copy_of, value))
        return value

    for node in (node for node in order if node not in copies):
        twin = copy.copy(node)
        vars(twin).update({name: copy_of(value) for name, value in vars(node).items()})
        twin.inputs = tuple(copies[source] for source in node.inputs)
        twin.tensors = [(changed := change(tensor), changed._version) for tensor, _ in node.tensors]
        copies[node] = twin
    return copies


def structure_of(order: Sequence[Node], earlier: Mapping[Node, object]) -> str:
    """All that a plan for these nodes depends on."""
    numbers: dict[Any, int] = {node: number for number, node in enumerate(order)}
    tensors: dict[int, int] = {}

    def described(tensor: torch.Tensor) -> object:
        return tensors.setdefault(id(tensor), len(tensors)), tuple(tensor.shape), tensor.requires_grad

    parts: list[object] = []
    for node in order:
        parts.append((node.shape, node.dtype, node.requires_grad, node.vertex_type))
        if node in earlier:
            continue
        parts.append((type(node).__name__, [numbers[one] for one in dependencies_of(node)], node.grad_enabled))
        parts += [
            getattr(node, name, None) for name in ("name", "endpoint", "reduce", "with_base", "relation", "loops")
        ]
        parts += [described(tensor) for tensor, _ in node.tensors]
        if isinstance(node, Transform):
            parts.append((sorted(node.stages.present()), node.stages.reduce))
        if isinstance(node, Full):
            parts.append(node.value == 0)
    return repr(parts)


class Program:
    """It refers to no node that the script holds, so that autograd can keep it for a second backward pass."""

    def __init__(self, order: Sequence[Node], results: Sequence[Node], earlier: Mapping[Node, Share]) -> None:
        """`order` is topological, and includes the nodes whose rows an `earlier` pass has computed."""
        for node in (node for node in order if node not in earlier):
            if any(tensor._version != version for tensor, version in node.tensors):
                raise InputError(CHANGED_DATA)
        read: dict[int, torch.Tensor] = {}
        known: dict[Node, Node] = {
            node: Earlier(node, share.rows, share.plan.positions) for node, share in earlier.items()
        }
        order = [*order, Results(results)]
        copies = _copies_of(order, known, lambda tensor: read.setdefault(id(tensor), tensor))
        self._order = [copies[node] for node in order]
        self.parameters = [tensor for tensor in read.values() if tensor.requires_grad]
        """The plain tensors that get a gradient."""
        self.earlier_rows = [share.rows for share in earlier.values() if share.rows.requires_grad]
        self.reads_earlier_rows = bool(earlier)
        self.reads_features = any(isinstance(node, Features) for node in order)
        self.trains = any(result.requires_grad for result in results)

    def results_with(self, change: Callable[[torch.Tensor], torch.Tensor]) -> Results:
        """A copy that reads the changed tensors."""
        root = _copies_of(self._order, {}, change)[self._order[-1]]
        assert isinstance(root, Results)
        return root


class Execution:
    """A program on one device. Its tensors are leaves of autograd, and its nodes may be fused."""

    def __init__(self, program: Program, device: torch.device, plan: Plan | None) -> None:
        """Without a plan, it is to be traced."""
        self._plan = plan
        self._program = program
        self._device = device
        self._leaves: dict[int, torch.Tensor] = {}
        self.parameters = [self._leaf_for(tensor) for tensor in program.parameters]
        self.earlier_rows = [self._leaf_for(tensor) for tensor in program.earlier_rows]
        self.results: list[torch.Tensor] = []

    def __call__(self, engine_pass: _engine.Pass) -> int:
        self.results, rows = Evaluator(engine_pass, self._plan).results(self._program.results_with(self._leaf_for))
        return rows

    def _leaf_for(self, tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) not in self._leaves:
            self._leaves[id(tensor)] = tensor.detach().to(self._device).requires_grad_(tensor.requires_grad)
        return self._leaves[id(tensor)]
