"""A rank's rows of a tensor, and their way into plain tensors."""

from functools import cached_property
from typing import Any, NamedTuple

import torch

from graft import _engine
from graft._translation.nodes import VertexType


class Plan:
    """The plan for one kind of pass, and where its results lie."""

    def __init__(
        self, engine: _engine.PreparedPass, vertices: int, device: torch.device, rank: int, ranks: int
    ) -> None:
        self.engine = engine
        self.rank, self.ranks = rank, ranks
        self._vertices = vertices
        self._device = device

    @cached_property
    def positions(self) -> torch.Tensor:
        """By vertex: its place among this rank's results, or -1."""
        own = self.engine.vertices()
        return torch.full((self._vertices,), -1).index_copy_(0, own, torch.arange(len(own))).to(self._device)

    def sum(self, part: torch.Tensor) -> torch.Tensor:
        """The sum of all ranks' parts. It is collective."""
        if self.ranks == 1 or part.dtype == torch.float32:
            return self.merge(part)
        return self.by_rank(part).sum(0)

    def by_rank(self, part: torch.Tensor) -> torch.Tensor:
        """All ranks' parts, stacked. It is collective."""
        return self.merge(
            torch.stack([part if rank == self.rank else torch.zeros_like(part) for rank in range(self.ranks)])
        )

    def merge(self, part: torch.Tensor) -> torch.Tensor:
        """As `sum`, where each entry is zero on all ranks but one, unless they are float32."""
        return part if self.ranks == 1 else _Merge.apply(part, self.engine)


class _Merge(torch.autograd.Function):
    """Every rank has the whole gradient of the result, which is also that of its part."""

    @staticmethod
    def forward(_: Any, part: torch.Tensor, engine: _engine.PreparedPass) -> torch.Tensor:
        if part.dtype == torch.float32:
            return engine.sum(part)
        piece = torch.int16 if part.element_size() > 1 else torch.uint8  # which float32 holds exactly
        pieces = engine.sum(part.contiguous().flatten().view(piece).float())
        return pieces.to(piece).view(part.dtype).view(part.shape).clone()

    @staticmethod
    def backward(_: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradient, None


class Share(NamedTuple):
    """The rows that one rank has computed. For one type, those of the others mean nothing."""

    rows: torch.Tensor
    axis: int
    vertex_type: VertexType | None
    plan: Plan

    @property
    def _positions(self) -> torch.Tensor:
        of_all, own = self.plan.positions, self.vertex_type
        return of_all if own is None else of_all[own.first : own.first + own.size]

    def own_rows(self) -> torch.Tensor:
        """In any order."""
        return self.rows if self.vertex_type is None else self.pick(None)[0]

    def pick(self, vertices: torch.Tensor | None) -> tuple[torch.Tensor, torch.Tensor | None]:
        """This rank's rows of the listed vertices, or of all, and their places in that list unless it has them all."""
        positions = self._positions
        positions = positions if vertices is None else positions[vertices.to(positions.device)]
        if self.plan.ranks == 1:
            return self.rows.index_select(self.axis, positions), None
        places = (positions >= 0).nonzero().squeeze(1)
        return self.rows.index_select(self.axis, positions[places]), places

    def gather(self, vertices: torch.Tensor | None) -> torch.Tensor:
        """The rows of the listed vertices, or of all, on every rank. It is collective."""
        own, places = self.pick(vertices)
        if places is None:
            return own
        shape = [*own.shape]
        shape[self.axis] = len(self._positions if vertices is None else vertices)
        return self.plan.merge(own.new_zeros(shape).index_copy_(self.axis, places, own))
