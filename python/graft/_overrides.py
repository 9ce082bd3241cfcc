"""A user's settings, as the assignments that the engine takes."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import torch

from graft._errors import InputError

Overrides: TypeAlias = Mapping[str, Any] | Sequence[str] | None


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, torch.device):
        return value.type
    raise InputError(f"the setting {value!r} is a {type(value).__name__}; give a number, a text, a path or a list")


def assignment(key: str, value: Any) -> str:
    """JSON is YAML."""
    return f"{key}={json.dumps(value, default=_plain, ensure_ascii=False)}"


def assignments_of(overrides: Overrides, prefix: str = "") -> Iterator[str]:
    if isinstance(overrides, str):
        yield overrides
    elif isinstance(overrides, Mapping):
        for key, value in overrides.items():
            if isinstance(value, Mapping):
                yield from assignments_of(value, f"{prefix}{key}.")
            elif value is not None:
                yield assignment(f"{prefix}{key}", value)
    elif isinstance(overrides, Sequence) and all(isinstance(one, str) for one in overrides):
        yield from overrides
    elif overrides is not None:
        raise InputError(f'the overrides are a {type(overrides).__name__}; give a dict such as {{"train.epochs": 10}}')
