"""Write a PyG Data object or a DGL graph in Graft's plain form.

from export_graph import export_graph
export_graph(dataset[0], "cora.npz")
"""

from pathlib import Path
from typing import Any

import numpy as np

DGL_NAMES = {"feat": "x", "label": "y"}, {"weight": "edge_weight", "feat": "edge_attr", "label": "edge_label"}


def as_array(value: Any) -> Any:
    if not hasattr(value, "detach"):
        return np.asarray(value)
    tensor = value.detach().cpu().to_dense()
    return (tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy()


def export_graph(graph: Any, path: str | Path, **arrays: Any) -> None:
    """Writes all of the graph's arrays, so that Graft can name those that it does not use.

    `arrays` add to them or replace them, such as ids and class_names. None leaves one out.
    """
    if len(getattr(graph, "etypes", ()) or getattr(graph, "edge_types", ())) > 1:
        raise ValueError("the graph has several kinds of edges; export one, or make it homogeneous")
    found: dict[str, Any]
    if hasattr(graph, "ndata"):
        found = {"edge_index": np.stack([as_array(ends) for ends in graph.edges()])}
        for own, names in zip((graph.ndata, graph.edata), DGL_NAMES, strict=True):
            found |= {names.get(name, name): value for name, value in own.items()}
    else:
        found = graph.to_dict()
    given = {name: value for name, value in (found | arrays).items() if value is not None}
    if "edge_index" not in given or "adj_t" in given:
        raise ValueError("the graph must have edge_index and no adj_t; export it as it is before ToSparseTensor")
    plain = {name: as_array(value) for name, value in given.items()}
    with open(path, "wb") as file:
        np.savez(file, **{name: array.astype(str) if array.dtype == object else array for name, array in plain.items()})
