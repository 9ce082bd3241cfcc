"""One rank's rows of each vertex type."""

from functools import cached_property

import torch

from graft import _engine
from graft._translation.nodes import VertexType


class LocalTypes:
    """Finds the types' rows in one pass. A rank may have none of a type, and a traced pass has none of any."""

    def __init__(self, engine_pass: _engine.Pass) -> None:
        self._pass = engine_pass
        self._positions: dict[tuple[VertexType, int], torch.Tensor] = {}

    @cached_property
    def _ids(self) -> torch.Tensor:
        return self._pass.vertex_ids()

    def positions(self, vertex_type: VertexType, rows: int) -> torch.Tensor:
        """Returns those of the first `rows` rows that have the type. They ascend, so a later level's come first."""
        key = vertex_type, rows
        if key not in self._positions:
            numbers = self._ids[:rows] - vertex_type.first
            self._positions[key] = ((numbers >= 0) & (numbers < vertex_type.size)).nonzero().squeeze(1)
        return self._positions[key]

    def numbers(self, vertex_type: VertexType | None) -> torch.Tensor:
        """For the first level's rows of the type: the model's numbers of their vertices."""
        if vertex_type is None:
            return self._ids
        return self._ids[self.positions(vertex_type, len(self._ids))] - vertex_type.first
