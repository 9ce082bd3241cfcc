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
    def _features(self) -> torch.Tensor:
        return self._pass.features().dense().detach()

    def positions(self, vertex_type: VertexType, rows: int) -> torch.Tensor:
        """Returns those of the first `rows` rows that have the type. They ascend, so a later level's come first."""
        key = vertex_type, rows
        if key not in self._positions:
            self._positions[key] = (self._features[:rows, vertex_type.mark] > 0).nonzero().squeeze(1)
        return self._positions[key]
