"""A user's data and settings, in the forms that the engine takes."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import torch

from graft._errors import InputError
from graft._hetero_data import plain_form_of

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData

Graph: TypeAlias = "Data | HeteroData | Mapping[str, Any] | str | os.PathLike[str] | None"
Overrides: TypeAlias = Mapping[str, Any] | Sequence[str] | None
Arrays: TypeAlias = dict[str, np.ndarray[Any, Any]]

_FROM_PYG = (
    "x",
    "edge_index",
    "edge_weight",
    "edge_attr",
    "node_type",
    "edge_type",
    "y",
    *(f"{split}_{what}" for what in ("mask", "edges", "negatives") for split in ("train", "val", "test")),
)


def is_pyg_data(data: object) -> bool:
    return any(kind.__module__.startswith("torch_geometric.data") for kind in type(data).__mro__)


def _array_of(name: str, value: Any) -> np.ndarray[Any, Any]:
    """The same memory, unless it is on a GPU, sparse, strided, or of a type that NumPy lacks."""
    if isinstance(value, torch.Tensor):
        value = value.as_tensor() if hasattr(value, "as_tensor") else value  # PyG's EdgeIndex
        value = value.detach().cpu().to_dense()
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy()
    try:
        array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
    except ValueError as error:
        raise InputError(f"data.{name} is no array ({error}); give a tensor or a NumPy array") from None
    if array.dtype == object and all(isinstance(item, str) for item in array.flat):
        array = array.astype(str)
    if array.dtype.kind not in "biufSU":
        raise InputError(f"data.{name} has the dtype {array.dtype}; give numbers, booleans or text")
    return array if array.flags.forc else np.ascontiguousarray(array)


def arrays_of(data: Any) -> Arrays:
    if is_pyg_data(data) and hasattr(data, "node_types"):
        data = plain_form_of(data)
    if is_pyg_data(data) and not hasattr(data, "stores"):
        raise InputError(f"data is a {type(data).__name__}; pass one of its graphs, such as dataset[0]")
    if is_pyg_data(data):
        counted = {"num_nodes": [data.num_nodes]} if data.x is None and "num_nodes" in data else {}
        data = {name: getattr(data, name, None) for name in _FROM_PYG} | counted
    if not isinstance(data, Mapping):
        raise InputError(f"data is a {type(data).__name__}; give a PyG Data, a dict of arrays, or a path")

    arrays = {str(name): _array_of(name, value) for name, value in data.items() if value is not None}
    if not arrays:
        raise InputError("data has no arrays; give it x, edge_index and y")
    return arrays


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
