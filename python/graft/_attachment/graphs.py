"""A set of edges that the script passes messages along."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from graft._translation.nodes import DatasetWeights, EdgeNumbers, EdgeSet, Ids, Node, RelationEdges, VertexType


def digest_of(*tensors: torch.Tensor | None) -> str:
    digest = hashlib.blake2b(digest_size=8)
    for tensor in (one.detach().cpu().contiguous() for one in tensors if one is not None):
        digest.update(f"{tensor.shape} {tensor.dtype}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def is_edge_index(value: Any) -> bool:
    if type(value) is not torch.Tensor or value.dtype != torch.long or value.layout != torch.strided:
        return False
    return value.dim() == 2 and len(value) == 2 and value.size(1) > 0 and not value.is_inference()


def suits_as_weights(value: Any, edges: int) -> bool:
    """Whether the engine can hold them. Any others are read as a table, by the edges' numbers."""
    if type(value) is not torch.Tensor or value.dtype != torch.float32 or value.layout != torch.strided:
        return False
    return value.shape == (edges,) and not value.requires_grad and bool(((value > 0) & value.isfinite()).all())


class ScriptGraph:
    """It has copies of the script's tensors, and the nodes that stand for those."""

    def __init__(
        self,
        vertices: int,
        edge_index: torch.Tensor,
        weights: torch.Tensor | None = None,
        edge_type: torch.Tensor | None = None,
    ) -> None:
        self.vertices = vertices
        self.edges = edge_index.size(1)
        self.edge_index = edge_index.clone()
        self.weights = None if weights is None else weights.clone()
        self.weighted = weights is not None
        self.edge_type = None if edge_type is None else edge_type.clone()
        self.relations = 1 if edge_type is None else int(edge_type.max()) + 1

        self.edge_set = EdgeSet(self, self.edges)
        self.ids = self._numbered_ids(self.edge_set)
        self.weights_node: Node = DatasetWeights(self.edge_set)

    @property
    def given_nodes(self) -> list[Node]:
        return [self.ids, self.weights_node]

    def has(self, edge_index: torch.Tensor) -> bool:
        return self.edge_index.device == edge_index.device and bool(torch.equal(self.edge_index, edge_index))

    @cached_property
    def reversed(self) -> "ScriptGraph":
        """Its edges have the same numbers."""
        return ScriptGraph(self.vertices, self.edge_index.flip(0), self.weights)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.edge_index, self.weights, self.edge_type)

    @cached_property
    def fault(self) -> str:
        """Why the engine cannot take it, or nothing."""
        if not self._is_in_range():
            return "the edges are between other vertices than the data's"
        keys = self._keys(self.edge_index, self.edge_type)
        if repeats := int((np.diff(np.sort(keys.cpu().numpy())) == 0).sum()):
            return f"{repeats} edges are repeated, and Graft cuts them only once PyG's `coalesce` has merged them"
        return ""

    def arrays(self, features: torch.Tensor | None) -> dict[str, Any]:
        """As the engine reads them."""
        tensors = {
            "x": torch.zeros(self.vertices, 1) if features is None else features,
            "edge_index": self.edge_index,
            "edge_weight": self.weights,
            "edge_type": self.edge_type,
        }
        arrays = {name: one.detach().cpu().contiguous().numpy() for name, one in tensors.items() if one is not None}
        types = {"vertices": [], "relations": [{"name": str(number)} for number in range(self.relations)]}
        return arrays if self.edge_type is None else arrays | {"encodings": np.array([json.dumps({"types": types})])}

    def _keys(self, ends: Sequence[torch.Tensor], relations: torch.Tensor | int | None) -> torch.Tensor:
        return (ends[1] * self.vertices + ends[0]) * self.relations + (0 if relations is None else relations)

    @cached_property
    def _sorted_keys(self) -> tuple[torch.Tensor, torch.Tensor]:
        keys, numbers = self._keys(self.edge_index, self.edge_type).sort()
        return keys, numbers

    def _numbers_of(self, relation: int | None, sources: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Within the relation. An edge that the graph lacks, as those of a traced pass, gets any."""
        keys, numbers = self._sorted_keys
        places = torch.searchsorted(keys, self._keys((sources, targets), relation).to(keys.device)).clamp(
            max=self.edges - 1
        )
        if relation is None or self.edge_type is None:
            return numbers[places].to(sources.device)
        first, end = int((self.edge_type < relation).sum()), int((self.edge_type <= relation).sum())
        return (numbers[places].clamp(first, end - 1) - first).to(sources.device)

    def _numbered_ids(self, edges: EdgeSet) -> Ids:
        edges.numbers = EdgeNumbers(edges, partial(self._numbers_of, edges.relation))
        return Ids.edge_index(edges)

    def _is_in_range(self) -> bool:
        has_types = self.edge_type is None or self.edge_type.min() >= 0
        return bool(has_types and self.edge_index.min() >= 0 and self.edge_index.max() < self.vertices)


class TypedGraph(ScriptGraph):
    """The relations of a HeteroData, each with an edge_index that numbers the vertices within their types."""

    def __init__(self, vertices: int, lists: Sequence[torch.Tensor], ends: Sequence[Sequence[VertexType]]) -> None:
        self.lists, self.ends = [edges.clone() for edges in lists], ends
        firsts = [edges.new_tensor([[end.first] for end in its]) for edges, its in zip(lists, ends, strict=True)]
        edge_index = torch.cat([edges + first for edges, first in zip(lists, firsts, strict=True)], 1)
        edge_type = torch.repeat_interleave(torch.tensor([edges.size(1) for edges in lists])).to(edge_index.device)
        super().__init__(vertices, edge_index, edge_type=edge_type)
        self.ids_by_relation = [
            self._numbered_ids(RelationEdges(self, edges.size(1), at, ends[at])) for at, edges in enumerate(lists)
        ]

    @property
    def given_nodes(self) -> list[Node]:
        return [*self.ids_by_relation]

    def _is_in_range(self) -> bool:
        return all(
            0 <= ids.min() <= ids.max() < end.size
            for edges, ends in zip(self.lists, self.ends, strict=True)
            for ids, end in zip(edges, ends, strict=True)
        )


class FromOtherGraph(Node):
    """The rows of `source`, which a pass over another graph computes first."""

    def __init__(self, source: Node, graph: ScriptGraph) -> None:
        super().__init__(source.space, source.shape, source.dtype)
        self.source = source
        self.graph = graph
        self.grad_enabled, self.requires_grad, self.is_constant = True, source.requires_grad, False
