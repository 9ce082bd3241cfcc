"""Attributes of the user's data as arrays of the plain form."""

from typing import Any, TypeAlias

import numpy as np
import torch

from graft._errors import InputError
from graft._usage import SPLIT_OF_WORD, Store, words_of

Array: TypeAlias = np.ndarray[Any, Any]
Arrays: TypeAlias = dict[str, Array]

_WORDS_OF_INDICES = {"idx", "index", "indices", "nodes"}


def array_of(path: str, value: Any) -> Array:
    """The same memory, unless it is on a GPU, sparse, strided, or of a type that NumPy lacks."""
    if isinstance(value, torch.Tensor):
        value = value.as_tensor() if hasattr(value, "as_tensor") else value  # PyG's EdgeIndex
        value = value.detach().cpu().to_dense()
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy()
    try:
        array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
    except ValueError as error:
        raise InputError(f"{path} is no array ({error}); give a tensor or a NumPy array") from None
    if array.dtype == object and all(isinstance(item, str) for item in array.flat):
        array = array.astype(str)
    if array.dtype.kind not in "biufSU":
        raise InputError(f"{path} has the dtype {array.dtype}; give numbers, booleans or text")
    return array if array.flags.forc else np.ascontiguousarray(array)


def take_array(store: Store, name: str, role: str | None = None) -> Array:
    return array_of(store.attributes[name].path, store.take(name, role))


def _mask_of_indices(path: str, indices: Array, vertices: int) -> Array:
    are_numbers = indices.ndim == 1 and (indices.dtype.kind in "iu" or indices.size == 0)
    if not are_numbers or ((indices < 0) | (indices >= vertices)).any() or len(np.unique(indices)) < len(indices):
        raise InputError(f"{path} is no list of distinct vertices from 0 to {vertices - 1}; give one, or a mask")
    mask = np.zeros(vertices, bool)
    mask[indices.astype(np.int64)] = True
    return mask


def take_masks(store: Store, vertices: int) -> Arrays:
    """The splits of the vertices, under such names as train_mask, valid_idx and idx_test."""
    masks: Arrays = {}
    paths: dict[str, str] = {}
    has_labels = "y" in store.values or "edge_label" in store.values
    for name, attribute in store.attributes.items():
        split, *others = sorted(words_of(name), key=lambda word: word not in SPLIT_OF_WORD) or [""]
        if split not in SPLIT_OF_WORD or len(others) != 1 or any(map(str.isdigit, name)):
            continue
        if others[0] not in ("mask", "masks") and not (others[0] in _WORDS_OF_INDICES and has_labels):
            continue
        role, mask = f"{SPLIT_OF_WORD[split]}_mask", array_of(attribute.path, store.values[name])
        if others[0] in _WORDS_OF_INDICES and mask.dtype != bool:
            mask = _mask_of_indices(attribute.path, mask, vertices)
        if vertices not in mask.shape:
            continue
        if role in masks and not np.array_equal(masks[role], mask):
            raise InputError(f"{paths[role]} and {attribute.path} give different vertices for one split; delete one")
        masks[role], paths[role] = mask, attribute.path
        store.take(name, role)
    return masks


def take_adjacency(store: Store, *, is_for_module: bool) -> Arrays:
    """The edges of PyG's adj_t, and their weights unless all are 1. It is left if edge_index is another graph."""
    matrix: Any = store.values.get("adj_t")
    matrix = matrix.to_torch_sparse_coo_tensor() if hasattr(matrix, "to_torch_sparse_coo_tensor") else matrix
    if not isinstance(matrix, torch.Tensor) or matrix.dim() != 2:
        return {}
    path, matrix = store.attributes["adj_t"].path, matrix.detach().cpu().to_sparse_coo().coalesce()
    edges, weights = array_of(path, matrix.indices().flip(0)), array_of(path, matrix.values())
    is_weighted = bool((weights != 1).any())
    if is_for_module and (is_weighted or (edges[0] == edges[1]).any()):
        raise InputError(
            f"{path} has {'weights' if is_weighted else 'self loops'}, which PyG's layers treat otherwise in a matrix "
            "than in the edge_index that Graft passes; give edge_index and edge_weight in its place, as they are "
            "before ToSparseTensor, and let forward take edge_weight and pass it to its layers"
        )
    if "edge_index" in store.values:
        listed = take_array(store, "edge_index")
        is_same = listed.shape == edges.shape and np.array_equal(listed[:, np.lexsort(listed)], edges)
        if is_same and not is_weighted:
            store.take("adj_t", "edge_index")
        return {}
    store.take("adj_t", "edge_index")
    return {"edge_index": edges} | ({"edge_weight": weights} if is_weighted else {})
