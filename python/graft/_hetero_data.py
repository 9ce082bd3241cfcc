"""PyG's HeteroData as the arrays of the plain form, with the vertices in the order of its `to_homogeneous`."""

import json
from itertools import accumulate
from typing import Any

import torch

from graft._arrays import Arrays, array_of, take_array, take_masks
from graft._errors import InputError
from graft._usage import PAIRS, Store


def _own_features(name: str, store: Store, vertices: int | None) -> torch.Tensor:
    if vertices is None:
        raise InputError(f"data['{name}'] has no x; give it one, or set its num_nodes")
    if "num_nodes" in store.values:
        store.take("num_nodes")
    x = torch.as_tensor(take_array(store, "x")).float() if "x" in store.values else torch.empty(vertices, 0)
    if x.dim() != 2:
        raise InputError(f"data['{name}'].x has the shape {list(x.shape)}; give it a row for each vertex")
    return x


def _side_by_side(features: list[torch.Tensor]) -> dict[str, torch.Tensor]:
    """A CSR matrix of each type's columns, and after those one that marks its vertices."""
    blocks = [torch.cat([x, torch.ones(len(x), 1)], 1) for x in features]
    firsts = [0, *accumulate(block.size(1) for block in blocks)]
    columns = [torch.arange(block.size(1), dtype=torch.int32).expand_as(block)[block != 0] for block in blocks]
    counts = torch.cat([torch.zeros(1, dtype=torch.long), *(block.count_nonzero(1) for block in blocks)])
    return {
        "x_indptr": counts.cumsum(0),
        "x_indices": torch.cat([own + first for own, first in zip(columns, firsts, strict=False)]),
        "x_data": torch.cat([block[block != 0] for block in blocks]),
        "x_shape": torch.tensor([sum(map(len, blocks)), firsts[-1]]),
    }


def _labels(store: Store, masks: Arrays, own: range, vertices: int) -> dict[str, torch.Tensor]:
    """The vertices of other types than their `own` have no label, and are in no split."""
    arrays = {}
    for name, array in {"y": take_array(store, "y"), **masks}.items():
        if array.shape[:1] != (len(own),) or array.dtype.kind in "SU":
            path = next(one.path for one in store.attributes.values() if one.role == name)
            raise InputError(f"{path} has the shape {list(array.shape)}; give numbers for each of {len(own)} vertices")
        rows = torch.as_tensor(array)
        if name == "y" and not rows.is_floating_point():
            rows = rows.double() if rows.dim() > 1 or rows.dtype == torch.bool else rows.long()
        filler = False if name != "y" else torch.nan if rows.is_floating_point() else -1
        arrays[name] = rows.new_full((vertices, *rows.shape[1:]), filler)
        arrays[name][own.start : own.stop] = rows
    return arrays


def _edges(stores: dict[Any, Store], name: str, of_types: str, ranges: dict[str, range]) -> dict[str, torch.Tensor]:
    """Those that the relations have under a `name`."""
    ends, relations = [], []
    for number, (key, store) in enumerate(stores.items()):
        if name not in store.values:
            continue
        index, sides = torch.as_tensor(take_array(store, name)), (ranges[key[0]], ranges[key[2]])
        sizes = torch.tensor([[len(side)] for side in sides])
        if index.dim() != 2 or len(index) != 2 or (index < 0).any() or (index >= sizes).any():
            raise InputError(f"data[{key}].{name} must have two rows, of the numbers that {key[0]} and {key[2]} have")
        ends.append(index + torch.tensor([[side.start] for side in sides]))
        relations.append(torch.full((index.size(1),), number))
    return {name: torch.cat(ends, 1), of_types: torch.cat(relations)} if ends else {}


def plain_form_of(data: Any) -> tuple[Arrays, list[Store]]:
    """The stores have a mark on what the arrays hold."""
    types = data.node_types
    of_types = {name: Store(f"data[{name!r}].{{}}", data[name]) for name in types}
    of_relations = {key: Store(f"data[{key}].{{}}", store) for key, store in data.edge_items()}
    for key, store in of_relations.items():
        if key[0] not in types or key[2] not in types or "edge_index" not in store.values:
            raise InputError(
                f"data[{key}] needs an edge_index, as it has before ToSparseTensor, and both of its types an x or a "
                "num_nodes"
            )
    features = [_own_features(name, store, data[name].num_nodes) for name, store in of_types.items()]
    sizes = [len(x) for x in features]
    ranges = {name: range(end - size, end) for name, size, end in zip(types, sizes, accumulate(sizes), strict=True)}
    labelled = [name for name in types if "y" in data[name]]
    if len(labelled) > 1:
        raise InputError(f"the types {labelled} have labels, and a job predicts one type's; delete the others' y")

    schema = {
        "vertices": [{"name": name, "features": x.size(1)} for name, x in zip(types, features, strict=True)],
        "relations": [
            {"name": name, "source": types.index(source), "target": types.index(target)}
            if [key[1] for key in data.edge_types].count(name) == 1
            else {"name": f"{source}___{name}___{target}", "source": types.index(source), "target": types.index(target)}
            for source, name, target in data.edge_types
        ],
        "own_columns": True,
        "labelled": types.index(labelled[0]) if labelled else -1,
    }
    arrays: dict[str, Any] = {
        "encodings": [json.dumps({"types": schema})],
        "node_type": torch.arange(len(types)).repeat_interleave(torch.tensor(sizes, dtype=torch.long)),
        **_side_by_side(features),
        **_edges(of_relations, "edge_index", "edge_type", ranges),
    }
    for name, store in of_types.items():
        masks = take_masks(store, len(ranges[name]))
        if name in labelled:
            arrays |= _labels(store, masks, ranges[name], sum(sizes))
        for one in store.attributes.values():
            if name not in labelled and one.role in masks:
                one.role, one.reason = None, "that type has no labels"
    for name in PAIRS:
        arrays |= _edges(of_relations, name, f"{name}_type", ranges)
    stores = [Store("data.{}", data._global_store), *of_types.values(), *of_relations.values()]
    return {name: array_of(name, value) for name, value in arrays.items()}, stores
