"""A set of edges that the script passes messages along."""

import hashlib
from functools import cached_property
from typing import Any

import torch

from graft._translation.nodes import ROWS, DatasetWeights, EdgeNumbers, EdgeSet, Endpoint, Ids, Node


def digest_of(*tensors: torch.Tensor | None) -> str:
    digest = hashlib.blake2b(digest_size=8)
    for tensor in (one.detach().cpu().contiguous() for one in tensors if one is not None):
        digest.update(f"{tensor.shape} {tensor.dtype}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def is_edge_index(value: object) -> bool:
    if type(value) is not torch.Tensor or value.dtype != torch.long or value.layout != torch.strided:
        return False
    return value.dim() == 2 and len(value) == 2 and value.size(1) > 0


def suits_as_weights(value: object, edges: int) -> bool:
    """Whether the engine can hold them. Any others are read as a table, by the edges' numbers."""
    if type(value) is not torch.Tensor or value.dtype != torch.float32 or value.layout != torch.strided:
        return False
    return value.shape == (edges,) and not value.requires_grad and bool(((value > 0) & value.isfinite()).all())


class ScriptGraph:
    """It has copies of the script's tensors, and the nodes that stand for those."""

    def __init__(self, vertices: int, edge_index: torch.Tensor, weights: torch.Tensor | None = None) -> None:
        self.vertices = vertices
        self.edges = edge_index.size(1)
        self.edge_index = edge_index.clone()
        self.weights = None if weights is None else weights.clone()
        self.weighted = weights is not None

        self.edge_set = EdgeSet(self, self.edges)
        self.edge_set.numbers = EdgeNumbers(self.edge_set)
        ends = torch.tensor([[Endpoint.SOURCE.value], [Endpoint.TARGET.value]])
        self.ids: Node = Ids(self.edge_set, (2, ROWS), ends)
        self.weights_node: Node = DatasetWeights(self.edge_set)

    def has(self, edge_index: torch.Tensor) -> bool:
        return self.edge_index.device == edge_index.device and torch.equal(self.edge_index, edge_index)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.edge_index, self.weights)

    @cached_property
    def fault(self) -> str:
        """Why the engine cannot take it, or nothing."""
        sources, targets = self.edge_index
        if self.edge_index.min() < 0 or self.edge_index.max() >= self.vertices:
            return "the edges are between other vertices than the data's"
        if repeats := self.edges - len((targets * self.vertices + sources).unique()):
            return f"{repeats} edges are repeated, and Graft cuts them only once torch_geometric.utils.coalesce has merged them"
        return ""

    def arrays(self, features: torch.Tensor | None) -> dict[str, Any]:
        """As the engine reads them."""
        numbers = torch.arange(self.edges)
        tensors = {
            "x": torch.zeros(self.vertices, 1) if features is None else features,
            "edge_index": self.edge_index,
            "edge_weight": self.weights,
            "edge_attr": torch.stack([numbers // EdgeNumbers.BASE, numbers % EdgeNumbers.BASE], 1).float(),
        }
        return {name: one.detach().cpu().contiguous().numpy() for name, one in tensors.items() if one is not None}


class FromOtherGraph(Node):
    """The rows of `source`, which a pass over another graph computes first."""

    def __init__(self, source: Node, graph: ScriptGraph) -> None:
        super().__init__(None, source.shape, source.dtype)
        self.source = source
        self.graph = graph
        self.grad_enabled, self.requires_grad, self.is_constant = True, source.requires_grad, False
