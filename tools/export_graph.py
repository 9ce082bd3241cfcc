"""Write a PyG Data object or a DGL graph in Graft's plain form.

from export_graph import export_graph
export_graph(dataset[0], "cora.npz")
"""

from pathlib import Path
from typing import Any

import numpy as np

MASKS = ("train_mask", "val_mask", "test_mask")


def as_array(value: Any) -> Any:
    if not hasattr(value, "detach"):
        return np.asarray(value)
    tensor = value.detach().cpu().to_dense()
    return (tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy()


def export_graph(graph: Any, path: str | Path, **arrays: Any) -> None:
    """`arrays` add to the graph's own or replace them: x, y, edge_weight, the masks, ids, class_names."""
    if len(getattr(graph, "etypes", ()) or getattr(graph, "edge_types", ())) > 1:
        raise ValueError("the graph has several kinds of edges; export one, or make it homogeneous")
    found: dict[str, Any]
    if hasattr(graph, "ndata"):
        found = {"edge_index": np.stack([as_array(ends) for ends in graph.edges()])}
        found |= {"x": graph.ndata.get("feat"), "y": graph.ndata.get("label"), "edge_weight": graph.edata.get("weight")}
        found |= {name: graph.ndata.get(name) for name in MASKS}
    else:
        found = {name: getattr(graph, name, None) for name in ("edge_index", "x", "y", "edge_weight", *MASKS)}
    plain = {name: as_array(value) for name, value in (found | arrays).items() if value is not None}
    if "edge_index" not in plain:
        raise ValueError("the graph has no edge_index; pass one")
    with open(path, "wb") as file:
        np.savez(file, **{name: array.astype(str) if array.dtype == object else array for name, array in plain.items()})
