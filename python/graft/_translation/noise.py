"""Random numbers that are a function of a key and of global ids, and so the same on any plan and device."""

import math
import zlib

import torch

_ODD = (-0x61C8864680B583EB, -0x40A7B892E31B1A47, -0x6B2FB644ECCEEE15)
_BITS = 23


def key_of(seed: int, name: str) -> int:
    return (seed ^ zlib.crc32(name.encode()) * _ODD[1]) % 2**62


def _mix(values: torch.Tensor) -> torch.Tensor:
    for shift, factor in zip((30, 27), _ODD[1:], strict=True):
        values = (values ^ ((values >> shift) & (2 ** (64 - shift) - 1))) * factor
    return values


def edge_keys(sources: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return _mix(targets * _ODD[0]) + sources


def draw(key: int, ids: torch.Tensor, width: int, *, normal: bool = False) -> torch.Tensor:
    """Returns a row of `width` values for each id: uniform between 0 and 1, or standard normal."""
    bits = _mix(_mix(ids * _ODD[0] + key).unsqueeze(1) + torch.arange(width, device=ids.device) * _ODD[0])
    uniform = (((bits >> (64 - _BITS)) & (2**_BITS - 1)) + 0.5).float() / 2**_BITS
    return (2 * uniform - 1).erfinv() * math.sqrt(2) if normal else uniform
