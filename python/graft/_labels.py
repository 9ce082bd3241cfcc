"""Labels of pairs or in time, and the times of vertices and edges, under PyG's names or the plain form's."""

import numpy as np

from graft._arrays import Arrays, take_array, take_masks
from graft._errors import InputError
from graft._usage import Store


def take_labelled_rows(store: Store) -> Arrays:
    """y, what each of its rows is about, and their splits. Empty if the labels are simply those of the vertices."""
    values = store.values
    if "edge_label" in values and "y" not in values:
        index = "edge_label_index" if "edge_label_index" in values else "edge_index"
        names = {"y": "edge_label", "label_time": "edge_label_time"}
        if index == "edge_index" and "edge_label_time" not in values:
            names["label_time"] = "edge_time" if "edge_time" in values else "time"
    elif "y" in values and "label_index" in values:
        index, names = "label_index", {"y": "y", "label_time": "label_time"}
    else:
        return {}
    if index not in values:
        raise InputError(f"{store.attributes[names['y']].path} has no pairs; give them as edge_label_index")

    arrays = {role: take_array(store, name, role) for role, name in names.items() if name in values}
    arrays["label_index"] = take_array(store, index, None if index == "edge_index" else "label_index")
    rows = arrays["label_index"].size // arrays["label_index"].ndim
    if arrays["y"].shape[:1] != (rows,):
        path, shape = store.attributes[names["y"]].path, list(arrays["y"].shape)
        raise InputError(f"{path} has the shape {shape}; give a label for each of the {rows} rows of {index}")
    return arrays | take_masks(store, rows)


def take_times(store: Store, *, vertices: int | None = None, edges: int | None = None) -> Arrays:
    """PyG's `time` is of whichever it has one entry for."""
    arrays: Arrays = {}
    for role, count in (("node_time", vertices), ("edge_time", edges)):
        if role in store.values and count is not None:
            arrays[role] = take_array(store, role)
        elif not arrays and "time" in store.values and np.shape(store.values["time"]) == (count,):
            arrays[role] = take_array(store, "time", role)
    return arrays
