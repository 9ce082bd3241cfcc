"""What the rules see of a model that is being recorded."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import torch

from graft import _engine
from graft._translation.constants import ConstantCache
from graft._translation.nodes import DropoutMask, EdgeSet, Endpoint, Node, Selection, Stages

ShowStatistics: TypeAlias = Callable[[_engine.Statistics], None]


class Recording(ABC):
    """Every rule gets it as its first argument. It knows neither the rules nor the recorder that picks among them."""

    is_stochastic = True  # If it is not, dropout drops nothing.

    def __init__(self, vertices: int, device: torch.device, constants: ConstantCache) -> None:
        self.vertices = vertices
        self.device = device
        self.constants = constants
        self.is_in_checkpoint = False
        self._selections: dict[Node, Selection] = {}  # The keys are masks that may differ in the next pass.

    def selection_by(self, mask: Node, edges: EdgeSet) -> Selection:
        known = self._selections if self.constants.may_change(mask) else self.constants.selections
        return known.setdefault(mask, Selection(edges, mask))

    def count_edges(self, edges: EdgeSet) -> int:
        return edges.count

    def last_vertex(self, endpoint: Endpoint) -> int | None:
        """The highest that is this end of one of the dataset's edges, if that is known."""
        return None

    @abstractmethod
    def by_relation(self, x: Any, edge_index: Any, edge_type: Any, stages: Stages) -> torch.Tensor | None:
        """An RGCNConv as the engine's own operation. Given None, the layer's own code runs."""

    @abstractmethod
    def lazy(self, node: Node) -> torch.Tensor: ...

    @abstractmethod
    def node_of(self, value: Any) -> Any:
        """Returns the node of a lazy tensor, and any other value as it is."""

    @abstractmethod
    def next_key(self) -> int:
        """For a new `Noise`."""

    @abstractmethod
    def next_dropout_mask(self, probability: float) -> DropoutMask: ...

    @abstractmethod
    def sum_of_rows(self, node: Node) -> torch.Tensor:
        """Sums a node over the whole graph, into a plain tensor whose row axis has the size 1. It is collective."""

    @abstractmethod
    def statistics_of(self, matrix: Node, show: ShowStatistics) -> _engine.Statistics | ShowStatistics:
        """What a `BatchNorm` takes. `show` is called once, now or when the norm is computed. It is collective."""
