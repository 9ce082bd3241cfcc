"""A user's data, as the arrays that the engine takes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from graft._arrays import Arrays, take_adjacency, take_array, take_masks
from graft._errors import InputError
from graft._hetero_data import tables_of
from graft._labels import take_labelled_rows, take_times
from graft._translation.calling import Signature
from graft._usage import PAIRS, Attribute, Store

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData

Graph: TypeAlias = "Data | HeteroData | Mapping[str, Any] | str | os.PathLike[str] | None"

_OF_EDGES = ("edge_index", "edge_weight", "edge_attr", "edge_type")
_FROM_PYG = ("x", "y", "node_type", "num_nodes", *PAIRS)
_FROM_DICT = (
    *_FROM_PYG,
    *(f"{name}_type" for name in PAIRS),
    *("x_indptr", "x_indices", "x_data", "x_shape", "encodings", "ids", "class_names", "feature_names"),
    *("task", "undirected", "graft_version", "both_ways", "from_tables", "split_by_time", "times_are_dates"),
)


@dataclass(frozen=True)
class GivenData:
    """Data in memory. Both are empty for a path, and on all ranks but 0."""

    arrays: Arrays = field(default_factory=dict)
    attributes: list[Attribute] = field(default_factory=list)

    def by_role(self) -> Arrays:
        """The arrays under the plain form's names, whichever table they are of."""
        return {name.rpartition(".")[2]: array for name, array in self.arrays.items()}


def _is_pyg_data(data: object) -> bool:
    return any(kind.__module__.startswith("torch_geometric.data") for kind in type(data).__mro__)


def _count_vertices(arrays: Arrays) -> int:
    if "x_shape" in arrays and "x" not in arrays:
        return int(arrays["x_shape"].flat[0])
    counts = (len(arrays[name]) for name in ("x", "ids", "y", "node_type") if name in arrays and arrays[name].ndim)
    return next(counts, int(arrays["num_nodes"].max()) if "num_nodes" in arrays else -1)


def _take_edges(store: Store, signature: Signature | None) -> Arrays:
    if arrays := take_adjacency(store, is_for_module=signature is not None):
        return arrays
    names = {role: role for role in _OF_EDGES if role in store.values}
    if len(getattr(store.values.get("edge_attr"), "shape", ())) > 2:
        del names["edge_attr"]
    # The parameter for the weights may have another name, as in forward(x, edge_index, norm).
    for name, role in signature.roles.items() if signature else ():
        if role == "edge_weight" and name in store.values and "edge_index" in names:
            edges = take_array(store, "edge_index").size // 2
            names |= {role: name} if np.shape(store.values[name]) == (edges,) else {}
    return {role: take_array(store, name, role) for role, name in names.items()}


def read(data: Any, signature: Signature | None = None) -> GivenData:
    """`signature` is that of the user's module."""
    if _is_pyg_data(data) and hasattr(data, "node_types"):
        arrays, stores = tables_of(data)
        return GivenData(arrays, [one for store in stores for one in store.attributes.values()])
    names: tuple[str, ...]
    if _is_pyg_data(data) and hasattr(data, "stores"):
        properties = {name: getattr(data, name, None) for name in ("x", "y", *_OF_EDGES)}
        store, names = Store("data.{}", data.to_dict() | properties), _FROM_PYG
    elif isinstance(data, Mapping):
        known = {*_FROM_DICT, *_OF_EDGES}
        values = {str(name).lower() if str(name).lower() in known else name: value for name, value in data.items()}
        store, names = Store("data['{}']", values), _FROM_DICT
    elif _is_pyg_data(data):
        raise InputError(f"data is a {type(data).__name__}; pass one of its graphs, such as dataset[0]")
    else:
        raise InputError(f"data is a {type(data).__name__}; give a PyG Data, a dict of arrays, or a path")

    arrays = {name: take_array(store, name) for name in names if name in store.values}
    arrays |= _take_edges(store, signature)
    rows = take_labelled_rows(store)
    vertices = _count_vertices({name: array for name, array in arrays.items() if name not in rows})
    arrays |= rows or take_masks(store, vertices)
    arrays |= take_times(
        store, vertices=vertices, edges=arrays["edge_index"].size // 2 if "edge_index" in arrays else 0
    )
    if not arrays:
        raise InputError(f"data has none of x, edge_index and y (found: {sorted(store.values)}); give it those")
    return GivenData(arrays, list(store.attributes.values()))
