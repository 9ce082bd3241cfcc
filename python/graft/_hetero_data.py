"""PyG's HeteroData as the arrays of the plain form, with the vertices in the order of its `to_homogeneous`."""

import json
from itertools import accumulate
from typing import Any

import torch

from graft._errors import InputError

_SPLITS = ("train", "val", "test")


def _own_features(name: str, store: Any) -> torch.Tensor:
    if store.num_nodes is None:
        raise InputError(f"data['{name}'] has no x; give it one, or set its num_nodes")
    x = store.x.detach().cpu().to_dense().float() if "x" in store else torch.empty(store.num_nodes, 0)
    if x.dim() != 2:
        raise InputError(f"data['{name}'].x has the shape {list(x.shape)}; give it a row for each vertex")
    return x


def _side_by_side(features: list[torch.Tensor]) -> dict[str, torch.Tensor]:
    """A CSR matrix of each type's columns, and after those one that marks its vertices."""
    blocks = [torch.cat([x, torch.ones(len(x), 1)], 1) for x in features]
    firsts = [0, *accumulate(block.size(1) for block in blocks)]
    columns = [torch.arange(block.size(1), dtype=torch.int32).expand_as(block)[block != 0] for block in blocks]
    return {
        "x_indptr": torch.cat([torch.zeros(1, dtype=torch.long), *(block.count_nonzero(1) for block in blocks)]).cumsum(
            0
        ),
        "x_indices": torch.cat([own + first for own, first in zip(columns, firsts, strict=False)]),
        "x_data": torch.cat([block[block != 0] for block in blocks]),
        "x_shape": torch.tensor([sum(map(len, blocks)), firsts[-1]]),
    }


def _labels(store: Any, first: int, vertices: int) -> dict[str, torch.Tensor]:
    """The other types' vertices have no label, and are in no split."""
    arrays = {}
    for name in ("y", *(f"{split}_mask" for split in _SPLITS)):
        if name in store:
            own = store[name].detach().cpu()
            own = own.double() if name == "y" and (own.dim() > 1 or own.dtype == torch.bool) else own
            filler = False if name != "y" else torch.nan if own.is_floating_point() else -1
            arrays[name] = own.new_full((vertices, *own.shape[1:]), filler)
            arrays[name][first : first + len(own)] = own
    return arrays


def _edges(data: Any, name: str, of_types: str, firsts: dict[str, int]) -> dict[str, torch.Tensor]:
    """Those that the relations have under a `name`."""
    ends, relations = [], []
    for number, (key, store) in enumerate(data.edge_items()):
        if name not in store:
            continue
        index = torch.as_tensor(store[name]).cpu()
        sizes = torch.tensor([[data[key[0]].num_nodes], [data[key[2]].num_nodes]])
        if index.dim() != 2 or len(index) != 2 or (index < 0).any() or (index >= sizes).any():
            raise InputError(f"data[{key}].{name} must have two rows, of the numbers that {key[0]} and {key[2]} have")
        ends.append(index + torch.tensor([[firsts[key[0]]], [firsts[key[2]]]]))
        relations.append(torch.full((index.size(1),), number))
    return {name: torch.cat(ends, 1), of_types: torch.cat(relations)} if ends else {}


def plain_form_of(data: Any) -> dict[str, Any]:
    types = data.node_types
    for key, store in data.edge_items():
        if key[0] not in types or key[2] not in types or "edge_index" not in store:
            raise InputError(f"data[{key}] needs an edge_index, and both of its types an x or a num_nodes")
    features = [_own_features(name, data[name]) for name in types]
    sizes = [len(x) for x in features]
    firsts = dict(zip(types, [0, *accumulate(sizes)], strict=False))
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
        **_edges(data, "edge_index", "edge_type", firsts),
        **(_labels(data[labelled[0]], firsts[labelled[0]], sum(sizes)) if labelled else {}),
    }
    for name in (f"{split}_{what}" for split in _SPLITS for what in ("edges", "negatives")):
        arrays |= _edges(data, name, f"{name}_type", firsts)
    return arrays
