from typing import NamedTuple

import torch
from torch_geometric.utils import degree, scatter

_DEGREE_RANGES = 14


class Edges(NamedTuple):
    index: torch.Tensor
    weight: torch.Tensor | None = None
    attr: torch.Tensor | None = None
    type: torch.Tensor | None = None

    def pick(self, which: torch.Tensor) -> "Edges":
        return Edges(self.index[:, which], *(None if one is None else one[which] for one in self[1:]))

    def keys(self, vertices: int) -> torch.Tensor:
        return self.index[1] * vertices + self.index[0]

    def with_reverses(self, vertices: int, relations: int, *, unless_listed: bool) -> "Edges":
        """With so many `relations`, each reverse has a relation of its own, after those."""
        others = self._replace(index=self.index.flip(0))
        if relations and self.type is not None:
            others = others._replace(type=self.type + relations)
        elif unless_listed:
            others = others.pick(~torch.isin(others.keys(vertices), self.keys(vertices)))
        else:
            others = others.pick(others.index[0] != others.index[1])
        rest = (None if one is None else torch.cat([one, its]) for one, its in zip(self[1:], others[1:], strict=True))
        return Edges(torch.cat([self.index, others.index], 1), *rest)

    def merged(self, vertices: int, *, adds_weights: bool, by_relation: bool) -> "Edges":
        """An edge that is listed several times counts once, with the mean of its features."""
        keys = self.keys(vertices)
        if by_relation and self.type is not None:
            keys = keys + self.type * vertices**2
        keys, groups = keys.unique(return_inverse=True)
        return Edges(
            torch.stack([keys % vertices, keys // vertices % vertices]),
            None if self.weight is None else scatter(self.weight, groups, reduce="sum" if adds_weights else "max"),
            None if self.attr is None else scatter(self.attr, groups, reduce="mean"),
            keys // vertices**2,
        )

    def degree_features(self, vertices: int) -> torch.Tensor:
        """What stands in for features: the logarithms of the in- and out-degree, and the in-degree's power of two."""
        degrees = torch.stack([degree(ends, vertices) for ends in self.index.flip(0)], 1)
        ranges = torch.frexp(degrees[:, 0]).exponent.long().clamp(max=_DEGREE_RANGES - 1)
        return torch.cat([degrees.log1p(), torch.nn.functional.one_hot(ranges, _DEGREE_RANGES)], 1)
