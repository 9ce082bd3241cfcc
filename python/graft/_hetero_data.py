"""PyG's HeteroData as the engine's tables: one for each type and one for each relation, in its order."""

import json
from typing import Any

from graft._arrays import Arrays, array_of, take_array, take_masks
from graft._errors import InputError
from graft._labels import take_labelled_rows, take_times
from graft._usage import PAIRS, Store

_TABLE_LIST = "list of tables"


def _arrays_of_type(name: str, store: Store, vertices: int | None) -> Arrays:
    if vertices is None:
        raise InputError(f"data['{name}'] has no x; give it one, or set its num_nodes")
    if "num_nodes" in store.values:
        store.take("num_nodes")
    arrays: Arrays = {role: take_array(store, role) for role in ("x", "y") if role in store.values}
    if "x" in arrays and arrays["x"].ndim != 2:
        raise InputError(f"data['{name}'].x has the shape {list(arrays['x'].shape)}; give it a row for each vertex")
    if "x" in arrays and arrays["x"].shape[1] == 0:
        del arrays["x"]

    arrays |= take_times(store, vertices=vertices)
    if rows := take_labelled_rows(store):
        return arrays | rows
    masks = take_masks(store, vertices)
    if "y" in arrays:
        return arrays | masks
    for one in store.attributes.values():
        if one.role in masks:
            one.role, one.reason = None, "that type has no labels"
    return arrays


def _arrays_of_relation(key: tuple[str, str, str], store: Store, types: list[str]) -> Arrays:
    if key[0] not in types or key[2] not in types or "edge_index" not in store.values:
        raise InputError(
            f"data[{key}] needs an edge_index, as before ToSparseTensor, and both of its types an x or a num_nodes"
        )
    arrays = {role: take_array(store, role) for role in ("edge_index", *PAIRS) if role in store.values}
    return arrays | take_labelled_rows(store) | take_times(store, edges=arrays["edge_index"].size // 2)


def tables_of(data: Any) -> tuple[Arrays, list[Store]]:
    """Each array has the plain form's name behind the prefix of its table. The stores mark what those hold."""
    types = data.node_types
    labelled = [name for name in types if "y" in data[name]]
    if len(labelled := labelled + [key for key in data.edge_types if "edge_label" in data[key]]) > 1:
        raise InputError(
            f"the types {labelled} have labels, and a job predicts one type's; delete the others' y or edge_label"
        )
    arrays: Arrays = {}
    stores = [Store("data.{}", data._global_store)]

    def add_table(path: str, store: Store, own: Arrays, **facts: object) -> dict[str, object]:
        prefix = f"{len(stores)}."
        stores.append(store)
        arrays.update({prefix + role: array for role, array in own.items()})
        return {"prefix": prefix, "path": path, **facts}

    vertices, relations = [], []
    for name in types:
        path, count = f"data[{name!r}]", data[name].num_nodes
        store = Store(path + ".{}", data[name])
        vertices.append(add_table(path, store, _arrays_of_type(name, store, count), name=name, vertices=int(count)))
    for key, values in data.edge_items():
        path, is_unique = f"data[{key}]", [other[1] for other in data.edge_types].count(key[1]) == 1
        store = Store(path + ".{}", values)
        own, name = _arrays_of_relation(key, store, types), key[1] if is_unique else "___".join(key)
        relations.append(add_table(path, store, own, name=name, source=types.index(key[0]), target=types.index(key[2])))

    arrays[_TABLE_LIST] = array_of(_TABLE_LIST, [json.dumps({"vertices": vertices, "relations": relations})])
    return arrays, stores
