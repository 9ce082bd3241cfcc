"""Random numbers that are a function of a key and of global ids, and so the same on any plan and device."""

import math
import zlib
from typing import NamedTuple

import torch

from graft import _engine

_SPREADING_FACTOR = 0xBF58476D1CE4E5B9  # any odd number that spreads 32 bits over 62


class RowIds(NamedTuple):
    """The global ids of some vertices, or of both ends of some edges."""

    ids: torch.Tensor
    targets: torch.Tensor | None = None


def key_of(seed: int, name: str) -> int:
    return (seed ^ zlib.crc32(name.encode()) * _SPREADING_FACTOR) % 2**62


def draw(engine_pass: _engine.Pass, key: int, rows: RowIds, width: int, *, normal: bool = False) -> torch.Tensor:
    """A row of `width` values for each of the `rows`: uniform between 0 and 1, or standard normal."""
    uniform = engine_pass.uniform_draws(key, *rows, width)
    return (2 * uniform - 1).erfinv() * math.sqrt(2) if normal else uniform
